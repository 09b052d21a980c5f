"""Compiles calls of `to_char`, `to_date` and `to_timestamp` that have a constant template.

Their macros interpret the template in SQL, which is slow to bind and to run. Here it is read once. A template with a
pattern that these tables lack is left to the macros.
"""

import re
from collections.abc import Mapping

from sqlglot import exp

from policy.postgres.trees import call, called_name, cast, is_untyped, replace_all, template

TEMPLATE_FUNCTIONS = frozenset({"to_char", "to_date"})

# Each is an expression of the value `v`, and its width.
_NUMBERS: Mapping[str, tuple[str, int]] = {
    "YYYY": ("year(v)", 4),
    "YY": ("year(v) % 100", 2),
    "IYYY": ("isoyear(v)", 4),
    "Q": ("quarter(v)", 1),
    "MM": ("month(v)", 2),
    "IW": ("week(v)", 2),
    "WW": ("(dayofyear(v) + 6) // 7", 2),
    "DDD": ("dayofyear(v)", 3),
    "DD": ("day(v)", 2),
    "D": ("dayofweek(v) + 1", 1),
    "ID": ("isodow(v)", 1),
    "HH24": ("hour(v)", 2),
    **dict.fromkeys(("HH12", "HH"), ("(hour(v) + 11) % 12 + 1", 2)),
    "MI": ("minute(v)", 2),
    "SS": ("second(v)", 2),
    "MS": ("millisecond(v) % 1000", 3),
    "US": ("microsecond(v) % 1000000", 6),
}
_WORDS: Mapping[str, tuple[str, int]] = {
    "MONTH": ("monthname(v)", 9),
    "MON": ("left(monthname(v), 3)", 3),
    "DAY": ("dayname(v)", 9),
    "DY": ("left(dayname(v), 3)", 3),
    **dict.fromkeys(("AM", "PM"), ("['AM', 'PM'][hour(v) % 24 // 12 + 1]", 2)),
}
_WORD_PATTERNS: Mapping[str, str] = {
    **dict.fromkeys(("MONTH", "DAY"), r"\pL+"),
    **dict.fromkeys(("MON", "DY"), r"\pL{3}"),
    **dict.fromkeys(("AM", "PM"), r"[AaPp]\.?[Mm]\.?"),
}
_SPELLINGS = (*_NUMBERS, *_WORDS, *map(str.lower, (*_NUMBERS, *_WORDS)), "Month", "Mon", "Day", "Dy")
_TOKEN = re.compile(
    rf"(?!SSSS|YYY(?!Y)|ssss|yyy(?!y))(FM|fm)?({'|'.join(sorted(_SPELLINGS, key=len, reverse=True))})"
    r'|"([^"\\]+)"|([-/:., _])'
)
_NUMBER_TEMPLATE = re.compile(r"(?:FM)?[S$L]?[,.GD]*[09][09,.GD]*(?:MI|PR|S| ?%)?", re.IGNORECASE)
# A regular expression's replacement text can refer to no more groups than this.
_MAX_FIELDS_READ = 9
_ISO_DEFAULTS: Mapping[str, str] = {"YYYY": "", "MM": "1", "DD": "1", "HH24": "0", "MI": "0", "SS": "0", "US": "0"}


def compile_output_templates(tree: exp.Expr) -> None:
    replace_all(tree, exp.Anonymous, _written)


def compile_input_templates(tree: exp.Expr) -> None:
    replace_all(tree, exp.Anonymous, _read)


def _template(node: exp.Anonymous, *names: str) -> str:
    arguments = node.expressions
    return arguments[1].name if called_name(node) in names and len(arguments) == 2 and arguments[1].is_string else ""


def _tokens(text: str) -> list[re.Match[str]]:
    tokens = list(_TOKEN.finditer(text))
    is_understood = "".join(token[0] for token in tokens) == text and any(token[2] for token in tokens)
    return tokens if is_understood else []


def _written(node: exp.Anonymous) -> exp.Expr | None:
    written = _template(node, "to_char")
    if _NUMBER_TEMPLATE.fullmatch(written):
        return call("postgres_number_text", *node.expressions)
    tokens = _tokens(written)
    if not tokens or is_untyped(node.expressions[0]):
        return None
    layout, parts = "", []
    for unpadded, spelled, quoted, separator in (token.groups() for token in tokens):
        if not spelled:
            layout += (quoted or separator).replace("%", "%%")
        elif spelled.upper() in _NUMBERS:
            part, width = _NUMBERS[spelled.upper()]
            layout += "%d" if unpadded else f"%0{width}d" if spelled.upper() in ("DD", "MS", "US") else f"%.{width}d"
            parts.append(part)
        else:
            part, width = _WORDS[spelled.upper()]
            layout += "%s" if unpadded else f"%-{width}s"
            parts.append(f"upper({part})" if spelled.isupper() else f"lower({part})" if spelled.islower() else part)
    # The lambda computes the value once, however many fields there are.
    fields = re.sub(r"\bv\b", '"value$"', ", ".join(parts))
    return template(
        f'invoke(lambda "value$": printf($1, {fields}), $2)', exp.Literal.string(layout), node.expressions[0]
    )


def _read(node: exp.Anonymous) -> exp.Expr | None:
    tokens = _tokens(_template(node, "to_date", "to_timestamp"))
    names = [token[2].upper() for token in tokens if token[2]]
    if not 0 < len(names) <= _MAX_FIELDS_READ or "WW" in names:
        return None
    pattern = "".join(_pattern(token, tokens[at + 1 :]) for at, token in enumerate(tokens))
    if constant := _constant(node, names, pattern):
        return constant
    layout = "".join(rf" {name}=\{number}" for number, name in enumerate(names, 1))
    fields = call("postgres_time_fields", *node.expressions, *map(exp.Literal.string, (f"(?s)^{pattern}.*", layout)))
    return call("postgres_read_date" if called_name(node) == "to_date" else "postgres_read_timestamp", fields)


def _constant(node: exp.Anonymous, names: list[str], pattern: str) -> exp.Expr | None:
    """Parses constants, as in Superset's time filters. DuckDB would run the macro per row and skip no row group."""
    text = node.expressions[0]
    match = re.match(pattern, text.name, re.ASCII) if text.is_string and _ISO_DEFAULTS.keys() >= set(names) else None
    if match is None:
        return None
    fields = {**_ISO_DEFAULTS, **{name: found for name, found in zip(names, match.groups(), strict=True) if found}}
    if not fields["YYYY"]:
        return None
    day = "{YYYY:0>4}-{MM}-{DD}".format_map(fields)
    if called_name(node) == "to_date":
        return cast(exp.Literal.string(day), "DATE")
    return cast(exp.Literal.string(day + " {HH24:0>2}:{MI:0>2}:{SS:0>2}.{US}".format_map(fields)), "TIMESTAMPTZ")


def _pattern(token: re.Match[str], following: list[re.Match[str]]) -> str:
    """Returns a token's regular expression. As in PostgreSQL, separators are alike and the text may end early."""
    if not token[2]:
        return rf"(?:\D{{{len(token[3])}}}|$)" if token[3] else "[^A-Za-z0-9]?"
    name = token[2].upper()
    if name in _WORD_PATTERNS:
        return rf"\s*({_WORD_PATTERNS[name]}|$)"
    after = next((other for other in following if not other[4]), None)
    # Without the boundary, `2024-x` would match `YYYY-MM` as the year 202 and the month 4.
    boundary = r"\b" if after and (after[2] or "").upper() in _NUMBERS else ""
    width = _NUMBERS[name][1]
    return rf"\s*(\d{{{width}}}|\d{{1,{width}}}{boundary}|$)"
