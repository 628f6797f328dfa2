"""Tables in text, as a person, pandas or a spreadsheet saves them."""

import csv
import re
from collections import Counter
from collections.abc import Callable

from gxstore.errors import GxError
from gxstore.trajectories.fields import normalize_name

SEPARATORS = "\t;,|"
# A comment or a Markdown fence, but not a spreadsheet's #N/A or #REF!.
COMMENT = re.compile(r"(#(?![A-Z]+[/!?])|```).*")
# The heading of a last column that may contain unquoted separators, as Atari-HEAD's gaze_positions does.
VARIADIC_HEADING = re.compile(r"gaze.*|notes?|comments?|.*(positions|values|points|coordinates)")
MAX_TITLE_LINES = 20
END_MARKER = "end of table"


def get_content_lines(text: str) -> list[str]:
    return [
        line for line in text.split("\n") if line.strip(f'{SEPARATORS} "') and not COMMENT.match(line.strip())
    ]


def detect_separator(line: str) -> str:
    return max(SEPARATORS, key=line.count) if set(line) & set(SEPARATORS) else " "


def split_line(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [word.strip('"') for word in line.split()]
    return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def split_rows(lines: list[str], separator: str) -> list[list[str]]:
    """A quoted field may span lines."""
    if separator == " ":
        return [split_line(line, separator) for line in lines]
    *rows, last_row = csv.reader([*lines, END_MARKER], delimiter=separator, skipinitialspace=True)
    if last_row != [END_MARKER]:
        raise GxError(f"Row {len(rows) + 1} opens a quotation mark that is never closed. Close or remove it.")
    return [[field.strip() for field in row] for row in rows]


def build_columns(
    headings: list[str], rows: list[list[str]], is_used: Callable[[str], object]
) -> dict[str, list[str]]:
    """Return the columns whose heading satisfies `is_used`, by heading."""
    indices = {heading: index for index, heading in enumerate(headings) if is_used(heading)}
    if any(count > 1 for count in Counter(map(str.lower, filter(is_used, headings))).values()):
        raise GxError("Two columns have the same heading. Rename or remove one.")
    if not VARIADIC_HEADING.fullmatch(normalize_name(headings[-1])):
        for number, row in enumerate(rows, start=1):
            if any(row[len(headings) :]):
                raise GxError(f"Row {number} has more fields than the header. Correct its separators.")
    return {
        heading: [row[index] if index < len(row) else "" for row in rows]
        for heading, index in indices.items()
    }
