"""The only ways in which a name or a value becomes SQL text."""

import string

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def quote_identifier(*parts: str) -> str:
    """Quotes each part of a name, and joins the parts with dots."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def quote_literal(value: str | None) -> str:
    return "NULL" if value is None else "'" + value.replace("'", "''") + "'"


def fold(name: str) -> str:
    """Returns a name as DuckDB compares it. Only ASCII letters fold: `É` and `é` are two tables."""
    return name.lower() if name.isascii() else name.translate(_ASCII_LOWER)
