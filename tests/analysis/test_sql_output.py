"""Every DuckDB type keeps its value in every output format."""

import csv
import io
import json
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
from typer.testing import CliRunner

from gxstore.cli.main import app

CASES = [
    ("'inf'::DOUBLE", "Infinity", "Infinity"),
    ("'-inf'::FLOAT", "-Infinity", "-Infinity"),
    ("'nan'::DOUBLE", "NaN", "NaN"),
    ("0.1::DOUBLE + 0.2", "0.30000000000000004", Decimal("0.30000000000000004")),
    ("12345678901234567.891", "12345678901234567.891", Decimal("12345678901234567.891")),
    (f"{2**128 - 1}::UHUGEINT", str(2**128 - 1), 2**128 - 1),
    ("to_seconds(13.9)", "00:00:13.9", "00:00:13.9"),
    ("-to_microseconds(5)", "-00:00:00.000005", "-00:00:00.000005"),
    ("'infinity'::DATE", "infinity", "infinity"),
    ("'12:00:00+02'::TIMETZ", "12:00:00+02", "12:00:00+02"),
    ("'101'::BIT", "101", "101"),
    (r"'\x00a'::BLOB", r"\x00a", r"\x00a"),
    ("{a: [to_days(1)], b: 1}", '{"a": ["1 day"], "b": 1}', {"a": ["1 day"], "b": 1}),
    ("MAP {1: ['inf'::DOUBLE]}", '{"1": ["Infinity"]}', {"1": ["Infinity"]}),
]


def run_query(run, query, *options):
    result = CliRunner().invoke(app, ["sql", query, str(run.folder), *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_text_formats_keep_values(pacman_run):
    query = f"SELECT {', '.join(f'{case[0]} AS c{index}' for index, case in enumerate(CASES))}"
    expected_texts = [case[1] for case in CASES]
    assert run_query(pacman_run, query).splitlines()[2].split() == " ".join(expected_texts).split()
    assert list(csv.reader(io.StringIO(run_query(pacman_run, query, "--format", "csv"))))[1] == expected_texts
    (row,) = json.loads(run_query(pacman_run, query, "--format", "json"), parse_float=Decimal)
    assert list(row.values()) == [case[2] for case in CASES]


@pytest.mark.parametrize("output_format", ["table", "csv", "json"])
def test_text_formats_accept_every_type(pacman_run, output_format):
    output = run_query(pacman_run, "SELECT *, 1::VARIANT FROM test_all_types()", "--format", output_format)
    assert "5881580-07-10" in output and "83 years 3 months 999 days 00:16:39.999999" in output


def test_parquet_keeps_every_type(pacman_run):
    # Parquet names a tuple's members, and its decimals have up to 38 digits.
    query = """SELECT * EXCLUDE (tuple) REPLACE (hugeint // 10 AS hugeint),
        -to_microseconds(5) AS negative, 1::VARIANT AS v FROM test_all_types()"""
    run_query(pacman_run, query, "--out", "all.parquet")
    expected, actual = (
        duckdb.sql(f"SELECT COLUMNS(*)::VARCHAR FROM ({source})").to_arrow_table().to_pydict()
        for source in (query, f"FROM '{Path('all.parquet').resolve()}'")
    )
    assert [name for name in expected if actual[name] != expected[name]] == []


def test_parquet_refuses_a_39_digit_integer(pacman_run):
    result = CliRunner().invoke(
        app, ["sql", f"SELECT {10**38}", str(pacman_run.folder), "--out", "a.parquet"]
    )
    assert result.exit_code == 1 and "Cast its column to VARCHAR" in result.output


def test_casts_keep_row_order_and_duplicate_names(pacman_run):
    query = "SELECT to_days(i::INT) AS a, '=1' AS a FROM range(9, 11) t(i) ORDER BY i DESC"
    assert run_query(pacman_run, query, "--format", "csv") == "a,a\n10 days,'=1\n9 days,'=1\n"


def test_python_api_keeps_values_that_arrow_lacks(pacman_run):
    table = pacman_run.sql(f"SELECT {2**128 - 1}::UHUGEINT AS a, '101'::BIT AS b, ? AS c", 3)
    assert table.to_pylist() == [{"a": str(2**128 - 1), "b": "101", "c": 3}]
