"""The reader of dates, times and intervals gives PostgreSQL's value, or an error."""

import random
from datetime import timedelta

import duckdb
import psycopg
import pytest

from catalog.errors import StatementError
from policy.postgres.time_input import time_literal, zone_name
from policy.postgres.time_input.abbreviations import ABBREVIATIONS

ZONE = "America/New_York"
ROUNDS = 200
DATES = """2024-01-05|2024-1-5|2024/07/01|2024.07.01|20240105|240105|990105|2024.366|2024-060|2024 060|Jan 5 2024
|January 5, 2024|5 Jan 2024|5-Jan-2024|2024-Jan-05|Jan-05-2024|2024 sept 5|Fri Jan 5 2024|J2451187|0044-03-15
|2024-03-10|2024-11-03|2024-02-29|12345-06-07|1883-11-18|2011-03-27|2014-10-26|today|Tomorrow|yesterday"""
CLOCKS = """10:00|02:30|01:30:00|2:30|03:00|1:00|23:59:60|24:00|10:30.5|10:00:00.1234565|23:59:59.9999995|0:0:0.0000005
|1:02:03.5|040506|0405|040506.789|12:00 AM|12:30pm|04:05 PM"""
ZONES = """Z|+02|-0800|+05:30|-3|+ 2|+15:59:59|BST|PST|cet|CEST|GMT+2|utc-3:30|EST5EDT|Europe/London|asia/tokyo|Japan
|Etc/GMT+3|MSK|SGT|Australia/Lord_Howe|UTC|abc3"""
ODD = """01/02/2026|13/02/2026|1/2/3|Jan 5 24|2023-02-29|2024-13-01|0000-01-01|25:00|24:00:01|10:60|13:00 PM|+16|+0560|T
|Mars/Olympus|XYZ|BC|AD|at|allballs|epoch|infinity|-infinity|5|12|2024|123|Jan|Mon|pm|.5|10:|,|-|4714-11-23|6000000-01-01
|040506-08|dst|j|1.5|é|2024-01|100000|PST8|(BC)"""
COUNTS = "1|-1|+2|0|1.5|-1.5|.5|0.1|2.345678901|0.0000005|0.0000015|100|- 3|1."
UNITS = "year|yrs|mon|months|w|day|d|hours|h|m|min|s|second|ms|us|decade|century|millennium|microseconds"
SPANS = """1-2|-1-2|+1-11|10:30|10:30.5|-10:30:15.25|100:00|+1:02:03|3 4:05:06|-3 4:05|1-2 3 4:05:06|5|1:2:60
|@ 1 day ago|1 day, 2 hours
|1h30m|P1D|P1Y2M3DT4H5M6.5S|PT1.5H|P1.5M|P-1.25W|P0.5Y|PT0.0000015S|P0001-02-03T04:05:06|P00010203T040506"""
ODD_SPANS = "1-12|1:60|P|PT|ago|day|2147483648 days|178956971 years|9223372036855 s|1 day2|x|1/2|1.2.3|60:00.5|-1:60"


def choices(text):
    return text.replace("\n", "").split("|")


def ordinary(kind, pick):
    """Returns a text that PostgreSQL and we both read."""
    if kind == "interval":
        return pick(choices(SPANS) + [f"{pick(choices(COUNTS))} {unit}{pick(['', ' ago'])}" for unit in choices(UNITS)])
    clock = pick(choices(CLOCKS))
    if kind in ("time", "timetz"):
        return f"{clock} {pick(['', '+02', 'PST', 'z', '-03:30'])}"
    return " ".join([pick(choices(DATES)), clock, pick(choices(ZONES))][: pick([1, 2, 3, 3])])


def jumbled(kind, pick):
    pools = (COUNTS, UNITS, COUNTS, UNITS, SPANS, ODD_SPANS) if kind == "interval" else (DATES, CLOCKS, ZONES, ODD, ODD)
    parts = [ordinary(kind, pick)] * pick([0, 1])
    for _ in range(pick([1, 1, 2, 3])):
        parts.insert(pick([0, len(parts), len(parts)]), pick(choices(pick(pools))))
    return "".join(part + pick([" ", " ", " ", " ", "", "T"]) for part in parts[:-1]) + parts[-1]


@pytest.fixture(scope="module")
def duck():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection.execute(f"SET TimeZone = '{ZONE}'")


@pytest.fixture(scope="module")
def judge(postgres):
    with psycopg.connect(postgres, autocommit=True, options=f"-c TimeZone={ZONE}") as connection:
        yield connection


def ours(duck, text, kind, fields=""):
    try:
        sql = time_literal(text, kind, fields)
    except StatementError as error:
        return error
    if kind == "interval":
        return duck.execute(f"SELECT 12 * year(i) + month(i), day(i), {MICROSECONDS} FROM (SELECT {sql} i)").fetchone()
    return duck.execute(f"SELECT CAST({sql} AS TEXT)").fetchone()[0]


MICROSECONDS = "3600000000 * extract(hour FROM i) + 60000000 * extract(minute FROM i) + extract(microseconds FROM i)"


def theirs(judge, text, kind, fields=""):
    try:
        if kind == "interval":
            parts = f"12 * extract(year FROM i) + extract(month FROM i), extract(day FROM i), {MICROSECONDS}"
            return judge.execute(f"SELECT {parts} FROM (SELECT interval '{text}' {fields} i) x").fetchone()
        value = judge.execute(f"SELECT '{text}'::{kind}::text").fetchone()[0]
    except psycopg.DataError as error:
        return error
    day, _, clock = value.removesuffix(" BC").partition(" ")
    return f"{day} (BC) {clock}".strip() if value.endswith(" BC") else value


@pytest.mark.system
@pytest.mark.parametrize("kind", ["date", "time", "timetz", "timestamp", "timestamptz", "interval"])
def test_generated_text_has_postgresqls_value_or_is_refused(duck, judge, kind):
    pick, wrong = random.Random(kind).choice, []
    for make in [ordinary] * ROUNDS + [jumbled] * 3 * ROUNDS:
        text = make(kind, pick)
        got, right = ours(duck, text, kind), theirs(judge, text, kind)
        may_refuse = make is jumbled or isinstance(right, Exception)
        if not (may_refuse if isinstance(got, Exception) else got == right):
            wrong.append((text, got, right))
    assert wrong == []


@pytest.mark.system
@pytest.mark.parametrize("fields", ["year", "month", "day", "hour", "minute", "day to hour", "minute to second"])
def test_fields_after_an_interval_name_its_unit_and_cut_it(duck, judge, fields):
    for text in ("1", "-1.75", "1:30", "1-2", "3 4:05:06.5", "14 months -90 minutes", "2 3"):
        got, right = ours(duck, text, "interval", fields), theirs(judge, text, "interval", fields)
        assert isinstance(right, Exception) if isinstance(got, Exception) else got == right, text


@pytest.mark.system
def test_every_abbreviation_is_postgresqls(duck, judge):
    names = [name for (name,) in judge.execute("SELECT lower(abbrev) FROM pg_timezone_abbrevs")]
    assert set(names) == {*ABBREVIATIONS, "msk"}
    for text in (f"{day} 10:00 {name}" for name in names for day in ("2012-07-01", "2024-01-01")):
        assert ours(duck, text, "timestamptz") == theirs(judge, text, "timestamptz"), text


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("2024-07-01 10:00 BST", "timestamptz", "2024-07-01 05:00:00-04"),
        ("2024-07-01 10:00 GMT+2", "timestamptz", "2024-07-01 08:00:00-04"),
        ("2024-03-10 02:30", "timestamptz", "2024-03-10 03:30:00-04"),
        ("2024-11-03 01:30", "timestamptz", "2024-11-03 01:30:00-05"),
        ("March 15, 0044 BC", "date", "0044-03-15 (BC)"),
        ("2024-12-31T23:59:59.9999996", "timestamp", "2025-01-01 00:00:00"),
        ("allballs", "timetz", "00:00:00+00"),
        ("10:30.5", "interval", (0, 0, 630_500_000)),
        ("1.5 months ago", "interval", (-1, -15, 0)),
    ],
)
def test_value(duck, text, kind, value):
    assert ours(duck, text, kind) == value


@pytest.mark.parametrize("kind", ["date", "time", "timetz", "timestamp", "timestamptz"])
def test_now_is_read_when_the_statement_runs(duck, kind):
    same = f"SELECT {time_literal(' Now', kind)}::TEXT, now()::TEXT"
    value, now = duck.execute(same).fetchone()
    assert value in now


@pytest.mark.parametrize(
    ("text", "kind", "sqlstate"),
    [
        ("01/02/2026", "date", "22007"),
        ("Jan 5 24", "date", "22007"),
        ("", "time", "22007"),
        ("2023-02-29", "date", "22008"),
        ("300000-01-01", "timestamp", "22008"),
        ("2024-01-01 10:00+16", "timestamptz", "22009"),
        ("2024-01-01 10:00 Mars/Olympus", "timestamptz", "22023"),
        ("2147483648 days", "interval", "22015"),
        ("2024-01-01 10:00 Europe/Paris", "timetz", "0A000"),
    ],
)
def test_error(duck, text, kind, sqlstate):
    assert ours(duck, text, kind).sqlstate == sqlstate


def test_zone_is_an_abbreviation_before_it_is_a_name():
    zones = [zone_name(text) for text in ("CET", "utc+2", "+05:30", "europe/paris", "SGT")]
    assert zones == [*(timedelta(hours=hours) for hours in (1, -2, -5.5)), "Europe/Paris", "Asia/Singapore"]
    for text in ("Mars/Olympus", "AET", "", "MSK"):
        with pytest.raises(StatementError):
            zone_name(text)
