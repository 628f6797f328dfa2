"""Input files of a comparison: published scores, and the taxonomy's classes."""

import json
import math
import re
import reprlib
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from gxstore.errors import GxError
from gxstore.simulators.games import find_game
from gxstore.trajectories.tables import (
    MAX_TITLE_LINES,
    build_columns,
    detect_separator,
    get_content_lines,
    split_line,
)

MAX_BYTES = 1_000_000
MAX_LINE_LENGTH = 10_000
QUOTED_FIELD = re.compile(r'(?<![^,;|\t\n])"(?:[^"]|"")*+"(?![^,;|\t\n])')
GAME_HEADINGS = ("game", "games", "env", "environment", "rom")
METHOD_HEADINGS = ("method", "algorithm", "agent", "planner")
NO_SCORE = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "none", "null", "nan", "na", "n/a", "#n/a"}
CLASSES = ("smrf", "large_branching")
# Also accepts 1, "true" and "yes", and their opposites.
BOOLEAN_ADAPTER = TypeAdapter(bool)


class Published(NamedTuple):
    # By method, then game.
    scores: dict[str, dict[str, float]]
    unknown_games: list[str]


def read_published(path: Path) -> Published:
    """Read a table with a game column and one for each method, or with game, method and score columns."""
    scores = dict[str, dict[str, float]]()
    unknown_games = dict[str, None]()
    try:
        separator, entries = _parse_entries(_split_records(_read_text(path)))
        entries = [entry for entry in entries if entry[2].lower() not in NO_SCORE]
        number = _create_number_parser([score_text for *_, score_text in entries], separator)
        for method, name, score_text in entries:
            if not (game := _resolve_game(name)):
                unknown_games[name] = None
            elif scores.setdefault(method, {}).setdefault(game, number(score_text)) != number(score_text):
                raise GxError(f"{method} has two scores for {game}. Keep one.")
    except GxError as error:
        raise GxError(f"{path}: {error}") from None
    if not scores:
        raise GxError(f"{path} has no score for any known game. Write rows such as: Pong,20.9")
    return Published(scores, list(unknown_games))


def read_classes(path: Path) -> dict[str, set[str]]:
    """Return the games of each class. The empty key has all games in the file."""
    try:
        rows = json.loads(_read_text(path))
        members = {
            name: {find_game(row["game"]) for row in rows if BOOLEAN_ADAPTER.validate_python(row[name])}
            for name in CLASSES
        }
        return members | {"": {find_game(row["game"]) for row in rows}}
    except ValueError, TypeError, KeyError, RecursionError:
        raise GxError(
            f"{path} holds no taxonomy. Write it with: gxstore taxonomy GAME... --json > FILE"
        ) from None


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise GxError(f"{path.name} is over {MAX_BYTES:,} bytes. Give a table with a row for each game.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise GxError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None


def _split_records(text: str) -> list[str]:
    """Return one line for each record. A line break inside a quoted field becomes a space."""
    text = QUOTED_FIELD.sub(lambda field: " ".join(field[0].splitlines()), text)
    for line in text.splitlines():
        if len(line) > MAX_LINE_LENGTH:
            raise GxError(
                f"The row {reprlib.repr(line)} has {len(line):,} characters, and the limit is "
                f"{MAX_LINE_LENGTH:,}. Remove its long field."
            )
    return get_content_lines("\n".join(text.splitlines()))


def _parse_entries(lines: list[str]) -> tuple[str, list[tuple[str, str, str]]]:
    """Return the field separator, and the unparsed (method, game, score) entries."""
    for line_index, line in enumerate(lines[:MAX_TITLE_LINES]):
        headings = split_line(line, separator := detect_separator(line))
        if separator != " " and (games_heading := next(_filter_headings(headings, GAME_HEADINGS), None)):
            columns = build_columns(
                headings, [split_line(row, separator) for row in lines[line_index + 1 :]], bool
            )
            games = columns.pop(games_heading)
            break
    else:
        raise GxError("No column is headed `game`. Write a header such as: game,pi-HIW,Rainbow")
    methods, scores = (
        next(_filter_headings(headings, names), None) for names in (METHOD_HEADINGS, ("score",))
    )
    if methods and scores:
        return separator, list(zip(columns[methods], games, columns[scores], strict=True))
    numeric = [name for name in columns if name and re.search(r"\d", "".join(columns[name]))]
    return separator, [(name, *row) for name in numeric for row in zip(games, columns[name], strict=True)]


def _filter_headings(headings: list[str], names: tuple[str, ...]) -> Iterator[str]:
    return (heading for heading in headings if heading.lower() in names)


def _create_number_parser(numbers: list[str], separator: str) -> Callable[[str], float]:
    """Return a parser for the items of `numbers`, which must all use the same decimal mark."""

    def parse_number(score_text: str, decimal_mark: str) -> float | None:
        grouping = "," if decimal_mark == "." else "."
        normalized = re.sub(r"\s", "", score_text).replace("\N{MINUS SIGN}", "-")
        pattern = rf"[-+]?(\d+|[1-9]\d?\d?([{grouping}]\d{{3}})+)([{decimal_mark}]\d*)?([eE][-+]?\d\d?)?"
        if not re.fullmatch(pattern, normalized):
            return None
        number = float(normalized.replace(grouping, "").replace(decimal_mark, "."))
        return number if math.isfinite(number) else None

    readings = [
        {score_text: parse_number(score_text, decimal_mark) for score_text in numbers}
        for decimal_mark in ".,"
    ]
    valid_readings = [reading for reading in readings if None not in reading.values()]
    if not valid_readings:
        invalid_text = min(
            ([score_text for score_text in numbers if reading[score_text] is None] for reading in readings),
            key=len,
        )[0]
        raise GxError(
            f"{reprlib.repr(invalid_text)} is no score. "
            "Write a number, with one decimal mark throughout, or nothing."
        )
    if valid_readings[0] != valid_readings[-1] and separator != ",":
        invalid_text = next(
            score_text
            for score_text in numbers
            if valid_readings[0][score_text] != valid_readings[-1][score_text]
        )
        raise GxError(
            f"{invalid_text!r} could have decimals or thousands. Remove the marks between thousands."
        )
    return lambda score_text: valid_readings[0][score_text] or 0.0


@cache
def _resolve_game(name: str) -> str | None:
    name = unicodedata.normalize("NFKC", name)
    try:
        return find_game(re.sub(r"['\N{RIGHT SINGLE QUOTATION MARK}]s\b", "", name.lower())) if name else None
    except GxError:
        return None
