"""Reads the text of a date, a time or an interval as PostgreSQL 15 does, or refuses it.

Literals, parameters and COPY all come here. A `kind` is date, time, timetz, timestamp, timestamptz or interval.
A local time is left for DuckDB to place in its zone. Like PostgreSQL, it gives a skipped time the offset from before
the change, and a repeated time the offset from after it.
"""

from datetime import timedelta

from catalog.errors import SqlState, StatementError
from policy.postgres.time_input.abbreviations import ABBREVIATIONS
from policy.postgres.time_input.errors import BadTimeError, UnsupportedError
from policy.postgres.time_input.intervals import read_interval
from policy.postgres.time_input.moments import Moment, read_moment
from policy.postgres.time_input.spelling import spell_interval, spell_moment
from policy.postgres.time_input.zones import MOSCOW_TIME, named_zone
from policy.sql.quoting import fold, quote_literal
from policy.sql.tokenizer import BLANKS

_WORDS = {"infinity": "infinity", "+infinity": "infinity", "-infinity": "-infinity", "epoch": "epoch"}
_TIMES_OF_DAY = ("time", "timetz")
_SQL_NAMES = {"timetz": "time with time zone", "timestamptz": "timestamp with time zone"}


def time_text(text: str, kind: str, nanoseconds: bool = False) -> str:
    """Returns text that DuckDB casts to PostgreSQL's value, or raises BadTimeError."""
    if kind == "interval":
        return spell_interval(*read_interval(text))
    word = fold(text.strip(BLANKS))
    if word in _WORDS and kind not in _TIMES_OF_DAY:
        return _WORDS[word]
    if word == "now":
        raise UnsupportedError("Only a literal can be 'now'. Use now(), or give the time.")
    return spell_moment(read_moment(text, kind in _TIMES_OF_DAY), kind, nanoseconds)


def time_literal(text: str, kind: str, fields: str = "") -> str:
    """Returns a DuckDB expression. `fields` is what may follow an interval, such as `day` or `minute to second`."""
    try:
        return f"CAST({_source(text, kind, fold(fields))} AS {kind.upper()})"
    except BadTimeError as error:
        raise error.shown(_SQL_NAMES.get(kind, kind), f': "{text}"') from None


def zone_name(text: str) -> str | timedelta:
    """Returns what a zone means in AT TIME ZONE: a full name, or a fixed offset east of Greenwich."""
    if fold(text) == MOSCOW_TIME:
        message = f'time zone "{text}" is not supported here'
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, "Write Europe/Moscow.")
    zone = ABBREVIATIONS.get(fold(text), named_zone(text))
    if zone is None:
        raise StatementError(SqlState.INVALID_PARAMETER_VALUE, f'time zone "{text}" not recognized')
    return zone if isinstance(zone, str) else timedelta(seconds=zone)


def _source(text: str, kind: str, fields: str) -> str:
    word = fold(text.strip(BLANKS))
    if kind == "interval":
        return quote_literal(spell_interval(*read_interval(text, fields)))
    if word == "now":
        return "CAST(now() AS TIMESTAMP)" if kind == "time" else "now()"
    if kind not in _TIMES_OF_DAY and word not in _WORDS and (moment := read_moment(text)).is_relative:
        return _from_today(moment, kind)
    return quote_literal(time_text(text, kind))


def _from_today(moment: Moment, kind: str) -> str:
    day = f"CAST(now() AS DATE) + {moment.days}"
    if kind == "date":
        return day
    local = f"{day} + CAST('{moment.microseconds} microseconds' AS INTERVAL)"
    if kind == "timestamp" or moment.zone is None:
        return local
    if isinstance(moment.zone, int):
        return f"timezone('UTC', {local} - CAST('{moment.zone} seconds' AS INTERVAL))"
    return f"timezone({quote_literal('Europe/Moscow' if moment.zone == MOSCOW_TIME else moment.zone)}, {local})"
