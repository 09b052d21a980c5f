"""Looks over the SQL that `typed/` has put into a statement, for what this session or this statement cannot run."""

import re

from sqlglot import exp

from policy.postgres.surroundings import Surroundings
from policy.postgres.trees import SETTINGS, Template, refusal, stores_its_sql

# A stored view cannot call our macros. Those that only mend an opaque value give way to DuckDB's own functions.
_IN_STORED_SQL = {
    r"postgres_(?:output|text|scalar_text)\(\$1\)": "CAST($1 AS VARCHAR)",
    r"postgres_numeric\(\$1\)": "CAST($1 AS DECIMAL(38, 10))",
    r"postgres_(?:zoned|summand|read_array)\(": "(",
    r"postgres_round(?:_numeric|_to)?\(": "round(",
    r"postgres_trunc_zoned\(": "date_trunc(",
}
_DEFAULTS = {
    "DateStyle": "ISO",
    "IntervalStyle": "postgres$",
    "TimeZone": "(Etc/)?UTC$",
    "bytea_output": "hex",
    "extra_float_digits": "[1-9]",
    **dict.fromkeys(("lc_monetary", "lc_numeric", "lc_time"), r"(C|POSIX|en_US)\b"),
}
_HINTS = {"TimeZone": "Zones have no abbreviations here. Write OF in the template in place of TZ."}


def drop_macros_from_stored_sql(tree: exp.Expr) -> None:
    for node in tree.find_all(Template) if stores_its_sql(tree) else ():
        for macro, builtin in _IN_STORED_SQL.items() if node.expressions else ():
            node.set("this", re.sub(macro, builtin, node.this))


def require_default_styles(tree: exp.Expr, surroundings: Surroundings) -> None:
    for name in sorted({name for node in tree.walk() for name in node.meta.get(SETTINGS, ())}):
        if (value := surroundings.setting(name)) and not re.match(_DEFAULTS[name], value):
            raise refusal(f'writing this value as text while {name} is "{value}"', _HINTS.get(name, f"RESET {name}."))
