"""Actions in text: a bare list or a table, as a person, numpy, pandas or a spreadsheet saves it."""

import difflib
import logging
import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from gxstore.errors import GxError
from gxstore.trajectories.fields import get_canonical_name
from gxstore.trajectories.limits import MAX_ACTION_COUNT, check_count
from gxstore.trajectories.tables import (
    COMMENT,
    MAX_TITLE_LINES,
    build_columns,
    detect_separator,
    get_content_lines,
    split_line,
    split_rows,
)

logger = logging.getLogger("gxstore")

NUMBER = re.compile(r"[-+]?\d+(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE)
TOKEN = re.compile(r"""[^\s,;|\[\]()"']+""")
# A line of a bare list has only one of these tokens for each action, unless numpy printed it.
MAX_TOKEN_COUNT = 2 * MAX_ACTION_COUNT
MAX_HEADER_LENGTH = 100_000
JOYSTICK = ("noop", "fire", "up", "down", "left", "right", "upleft", "upright", "downleft", "downright")

type GetActionNames = Callable[[], list[str]]


def normalize_action_name(name: str) -> str:
    return re.sub(r"^actions?\.|[-_+ ]", "", name.lower())


def read_text(text: str, get_action_names: GetActionNames) -> dict[str, list[Any]]:
    """Return columns by heading. A bare list becomes the column `action`.

    `text` has universal newlines. `get_action_names` is called only for a list that contains words.
    """
    check_count(text.count("\n") - MAX_TITLE_LINES, "lines")
    lines = get_content_lines(text)
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        if len(line) > MAX_HEADER_LENGTH:
            continue
        separator = detect_separator(line)
        headings = split_line(line, separator)
        body = lines[index + 1 :]
        if "actions" not in map(get_canonical_name, headings):
            continue
        if len(headings) == 1 or (separator == " " and get_canonical_name(line) == "actions"):
            if not _has_header(body):
                return {"action": _parse_list(body, get_action_names)}
        elif separator != " " or _matches_first_row(headings, body):
            columns = build_columns(headings, split_rows(body, separator), get_canonical_name)
            return {
                heading: _convert_decimal_commas(column) if separator != "," else column
                for heading, column in columns.items()
                if any(column) or get_canonical_name(heading) == "actions"
            }
    return {"action": _parse_list(_skip_titles(lines, get_action_names), get_action_names)}


def _has_header(lines: list[str]) -> bool:
    """Return whether a header follows, so that a line such as `Actions` above it is a title."""
    return any(
        "actions" in map(get_canonical_name, split_line(line, detect_separator(line)))
        for line in lines[:MAX_TITLE_LINES]
        if len(line) <= MAX_HEADER_LENGTH
    )


def _matches_first_row(words: list[str], body: list[str]) -> bool:
    """Tell a space-separated header from a title that mentions actions."""
    row = body[0].split() if body else []
    return len(row) == len(words) and any(
        NUMBER.fullmatch(word) or normalize_action_name(word).removesuffix("fire") in ("", *JOYSTICK)
        for word in row
    )


def _convert_decimal_commas(column: list[str]) -> list[str]:
    """A comma before exactly three digits may separate thousands, so it stays, and is reported later."""
    decimal = re.compile(r"[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")
    return [cell.replace(",", ".") if decimal.fullmatch(cell) else cell for cell in column]


def _skip_titles(lines: list[str], get_action_names: GetActionNames) -> list[str]:
    start = 0
    while start < min(len(lines) - 1, MAX_TITLE_LINES) and _is_title(lines[start], get_action_names):
        logger.warning("Taking %r for a title.", lines[start][:80])
        start += 1
    lines = lines[start:]
    if lines and re.fullmatch(r"[,;\t]0", lines[0]):  # pandas' header for an index and an unnamed column.
        return lines[1:]
    if lines[:1] == ["0"]:
        logger.warning("Taking the first line, 0, for an action. If pandas wrote it as a heading, delete it.")
    return lines


def _parse_list(lines: list[str], get_action_names: GetActionNames) -> list[str]:
    token_count = sum(1 for _ in islice(TOKEN.finditer("\n".join(lines)), MAX_TOKEN_COUNT + 1))
    check_count(token_count, "values", MAX_TOKEN_COUNT)
    rows = [row for line in lines if (row := _split_actions(line, get_action_names))]
    if len(rows) > 2 and {len(row) for row in rows} in ({2}, {3}) and "[" not in lines[0]:
        first_column = [row[0] for row in rows]
        row_numbers = ([str(start + index) for index in range(len(rows))] for start in (0, 1))
        if len(rows[0]) == 2 and first_column in row_numbers:
            return [row[1] for row in rows]
        raise GxError(f"It has {len(rows[0])} columns and no header. Add one that says which is `action`.")
    return [token for row in rows for token in row]


def _split_actions(line: str, get_action_names: GetActionNames) -> list[str]:
    """Split at separators, and at the spaces that are not part of an action's name."""
    line = re.sub(r"\b(np\.\w+|array\b|dtype=\w+)", "", COMMENT.sub("", line))
    if not re.search(r"[^\W\d] +\w", line):
        return TOKEN.findall(line)
    names = set(map(normalize_action_name, filter(lambda name: " " in name, get_action_names())))
    actions: list[str] = []
    for field in re.split(r"[\t,;|]", line):
        tokens = TOKEN.findall(field)
        actions += [" ".join(tokens)] if normalize_action_name("".join(tokens)) in names else tokens
    return actions


def _is_title(line: str, get_action_names: GetActionNames) -> bool:
    """A misspelt action is not a title: it must be reported, not skipped."""
    tokens = _split_actions(line[:MAX_HEADER_LENGTH], get_action_names)
    if not tokens or not tokens[0][0].isalpha():
        return False
    word = normalize_action_name(tokens[0])
    names = [*JOYSTICK, *map(normalize_action_name, get_action_names())]
    return not any(
        difflib.get_close_matches(candidate, names, cutoff=0.7)
        for candidate in (word, word.removesuffix("fire"))
    )
