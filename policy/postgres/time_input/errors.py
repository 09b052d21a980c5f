"""Why a text is no date, time or interval. No error holds the text, which may be a parameter and so a secret."""

from catalog.errors import SqlState, StatementError


class BadTimeError(ValueError):
    """The text is malformed. Each subclass is another cause, with PostgreSQL's SQLSTATE for it."""

    sqlstate = SqlState.INVALID_DATETIME_FORMAT
    problem = "invalid input syntax"
    hint: str | None = None

    def shown(self, type_name: str, place: str) -> StatementError:
        return StatementError(self.sqlstate, f"{self.problem} for type {type_name}{place}", self.hint)


class FieldOrderError(BadTimeError):
    hint = "The order of day, month and year is not clear. Write the date as 2024-12-31."


class RangeError(BadTimeError, OverflowError):
    sqlstate = SqlState.DATETIME_FIELD_OVERFLOW
    problem = "value out of range"


class FieldRangeError(BadTimeError):
    sqlstate = SqlState.DATETIME_FIELD_OVERFLOW
    problem = "date/time field value out of range"


class IntervalRangeError(RangeError):
    sqlstate = SqlState.INTERVAL_FIELD_OVERFLOW


class OffsetRangeError(RangeError):
    sqlstate = SqlState.INVALID_TIME_ZONE_DISPLACEMENT_VALUE
    problem = "time zone displacement out of range"


class UnknownZoneError(BadTimeError):
    sqlstate = SqlState.INVALID_PARAMETER_VALUE
    problem = "time zone not recognized"


class UnsupportedError(BadTimeError):
    """PostgreSQL has a value for the text, which cannot be given here."""

    sqlstate = SqlState.FEATURE_NOT_SUPPORTED
    problem = "unsupported input"

    def __init__(self, hint: str) -> None:
        self.hint = hint
