"""Decides whether a statement needs translating, and applies the rules in order."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import SqlglotError

from policy.postgres import dialect
from policy.postgres.rules.compile_templates import (
    TEMPLATE_FUNCTIONS,
    compile_input_templates,
    compile_output_templates,
)
from policy.postgres.rules.convert_floats import cast_to_numeric, interpolate_as_floats
from policy.postgres.rules.divide_integers import divide_integers
from policy.postgres.rules.drop_collations import drop_collations
from policy.postgres.rules.escape_patterns import escape_patterns
from policy.postgres.rules.expand_quantifiers import expand_quantifiers
from policy.postgres.rules.name_zones import name_zones
from policy.postgres.rules.pass_rows import pass_rows
from policy.postgres.rules.pg_catalog.fold_aliases import fold_aliases
from policy.postgres.rules.pg_catalog.limit_empty_queries import limit_empty_queries
from policy.postgres.rules.pg_catalog.read_system_columns import read_system_columns
from policy.postgres.rules.pg_catalog.read_vectors import read_vectors
from policy.postgres.rules.pg_catalog.resolve_reg_types import REG_TYPES, resolve_reg_types
from policy.postgres.rules.read_array_literals import read_array_literals
from policy.postgres.rules.read_json_keys import read_json_keys
from policy.postgres.rules.read_literals import read_hex_bytea, read_literals
from policy.postgres.rules.read_regexes import read_regexes
from policy.postgres.rules.rename_functions import (
    MISSING_FORMS,
    MISSING_FUNCTIONS,
    rename_missing_functions,
    rename_unlike_functions,
)
from policy.postgres.rules.rename_types import MISSING_TYPES, rename_missing_types, rename_unlike_types
from policy.postgres.rules.round_numbers import divide_before_flooring, round_numbers
from policy.postgres.rules.selects.call_set_functions import (
    SET_FUNCTIONS,
    call_missing_set_functions,
    call_unlike_set_functions,
)
from policy.postgres.rules.selects.name_columns import name_columns
from policy.postgres.rules.selects.order_columns import order_columns
from policy.postgres.rules.selects.order_nulls import order_nulls
from policy.postgres.rules.selects.select_from_functions import SCALARS_IN_FROM, select_from_scalars, select_from_sets
from policy.postgres.rules.selects.simplify_selects import simplify_selects
from policy.postgres.rules.selects.unnest_side_by_side import unnest_side_by_side
from policy.postgres.rules.selects.unqualify_columns import unqualify_columns
from policy.postgres.rules.widen_sums import widen_sums
from policy.postgres.rules.write_text import write_text
from policy.postgres.rules.zone_dates import start_centuries, zone_dates
from policy.postgres.system_tables import PG_CATALOG_RELATIONS, SYSTEM_SCHEMAS
from policy.postgres.trees import USER_DEFINED, called_name, stores_its_sql, written_type
from policy.sql.quoting import fold


@dataclass(frozen=True)
class Translation:
    """A statement in DuckDB's SQL. `postgres` is true if it has PostgreSQL's meaning where the dialects disagree."""

    sql: str
    postgres: bool
    is_system_query: bool = False
    assumed_names: frozenset[str] = frozenset()
    """The functions and types that were taken for PostgreSQL's, and that a user may have defined too."""


@dataclass(frozen=True)
class _Rule:
    apply: Callable[[exp.Expr], None]
    in_any_dialect: bool = False
    """True if the rule touches only what DuckDB would refuse, so that no statement of DuckDB's changes meaning."""
    in_definitions: bool = True
    """False if the rule puts a macro into SQL that would run without it. A stored view cannot call our macros."""


_RULES = (
    _Rule(name_columns),  # This goes first, while each column still has the form that names it.
    _Rule(fold_aliases),
    _Rule(unqualify_columns),
    _Rule(pass_rows),
    _Rule(simplify_selects),
    _Rule(limit_empty_queries),  # This precedes the rules that put columns inside calls.
    _Rule(read_literals),
    _Rule(read_hex_bytea, in_any_dialect=True),  # This alone changes valid SQL: DuckDB would read other bytes.
    _Rule(drop_collations, in_any_dialect=True),
    _Rule(order_nulls),
    _Rule(read_json_keys),
    _Rule(read_regexes),
    _Rule(name_zones),
    _Rule(start_centuries),
    _Rule(zone_dates, in_definitions=False),
    _Rule(interpolate_as_floats),
    _Rule(widen_sums, in_definitions=False),
    _Rule(round_numbers, in_definitions=False),
    _Rule(divide_before_flooring, in_definitions=False),
    _Rule(divide_integers),  # This follows the three above, which look for `/`.
    _Rule(read_vectors),
    _Rule(read_system_columns),
    _Rule(write_text, in_definitions=False),
    _Rule(cast_to_numeric, in_definitions=False),
    _Rule(read_array_literals, in_any_dialect=True),
    _Rule(resolve_reg_types, in_any_dialect=True),  # This follows the arrays, whose elements may be names.
    _Rule(expand_quantifiers, in_any_dialect=True),
    _Rule(select_from_scalars, in_any_dialect=True),
    _Rule(select_from_sets),
    _Rule(call_unlike_set_functions),
    _Rule(unnest_side_by_side),  # This follows the set rules, since it calls DuckDB's own `generate_series`.
    _Rule(call_missing_set_functions, in_any_dialect=True),
    _Rule(escape_patterns),  # This follows the set rules, since it calls DuckDB's own `regexp_matches`.
    _Rule(rename_unlike_functions),
    _Rule(compile_output_templates, in_any_dialect=True),
    _Rule(compile_input_templates, in_any_dialect=True, in_definitions=False),
    _Rule(rename_missing_functions, in_any_dialect=True),
    _Rule(order_columns),  # This follows the function rules, since it looks for DuckDB's aggregates.
    _Rule(rename_unlike_types),  # The types go last, since the rules above look for PostgreSQL's names.
    _Rule(rename_missing_types, in_any_dialect=True),
)

_POSTGRES_WORDS = frozenset(
    {*SYSTEM_SCHEMAS, *PG_CATALOG_RELATIONS, *REG_TYPES, *MISSING_FUNCTIONS, *SET_FUNCTIONS, *TEMPLATE_FUNCTIONS}
    | {"symmetric", "operator", "collate", "jsonb"}
    | {f"to_{name}" for name in REG_TYPES}
)
_DEFINABLE_NAMES = frozenset(
    {*MISSING_FUNCTIONS, *MISSING_FORMS, *TEMPLATE_FUNCTIONS, *SET_FUNCTIONS, *SCALARS_IN_FROM, *MISSING_TYPES}
)
# Tableau writes LOCAL, which means nothing in PostgreSQL and is a syntax error in DuckDB.
_TEMPORARY_SCOPE = re.compile(r"\A(\s*create\s+)(?:local|global)(?=\s+temp)", re.IGNORECASE)
_WORD = re.compile(r"[a-z_][a-z_0-9]*")
_POSTGRES_MARKS = (re.compile(r"'\s*\{"), re.compile("#>"), re.compile(r"'\s*::\s*bytea"))
# These words are common in DuckDB's SQL too, so each comes with the pattern of a use that is PostgreSQL's.
_POSTGRES_USES = tuple(
    (frozenset(words), re.compile(pattern.replace("WORD", f"(?:{'|'.join(sorted(words))})")))
    for words, pattern in (
        (MISSING_TYPES, r'::\s*"?WORD\b|\bas\s*"?WORD"?\s*[\[)]'),
        (("any", "all", "some"), r"(?:[=<>~*]|like)\s*WORD\s*\("),
        (("to_timestamp", "encode", "decode", "lpad", "rpad"), r"WORD\s*\("),
        (("substring",), r"WORD\s*\([^;]{0,400}?(?:from|,)\s*e?'"),
        (("date_trunc",), r"WORD\s*\([^;]{0,400}?,[^;,]{1,400},\s*'"),
        (SCALARS_IN_FROM, r"(?:from|join|lateral|,)\s*WORD\s*\("),
    )
)


def translate(sql: str, postgres_dialect: bool, own_names: frozenset[str] = frozenset()) -> Translation:
    """Returns one statement in DuckDB's SQL, or as it was if no rule applies or it cannot be parsed.

    `own_names` are the user's macros and types, which no rule touches.
    """
    sql = _TEMPORARY_SCOPE.sub(r"\1", sql)
    if not postgres_dialect and not _may_need_translating(sql):
        return Translation(sql, postgres=False)
    try:
        return _apply_rules(sql, postgres_dialect, own_names)
    except (SqlglotError, RecursionError):
        return Translation(sql, postgres=False)


def _may_need_translating(sql: str) -> bool:
    """Errs towards yes: it reads strings and comments as if they were code."""
    lowered = sql.lower()
    words = set(_WORD.findall(lowered))
    return (
        not words.isdisjoint(_POSTGRES_WORDS)
        or any(mark.search(lowered) for mark in _POSTGRES_MARKS)
        or any(use.search(lowered) for triggers, use in _POSTGRES_USES if not words.isdisjoint(triggers))
    )


def _apply_rules(sql: str, postgres_dialect: bool, own_names: frozenset[str]) -> Translation:
    parsed = dialect.parse(sql)
    names = set()
    for node in parsed.tree.find_all(exp.Anonymous, exp.DataType):
        names.add(name := called_name(node) or written_type(node).partition("[")[0])
        node.meta[USER_DEFINED] = name in own_names
    # A stored view reads DuckDB's own pg_catalog, not the system tables that clients browse.
    is_definition = stores_its_sql(parsed.tree)
    is_system_query = not is_definition and (parsed.names_pg_catalog or _is_catalog_query(parsed.tree))
    postgres = postgres_dialect or is_system_query
    before = dialect.generate(parsed.tree)
    for rule in _RULES:
        if (postgres or rule.in_any_dialect) and (rule.in_definitions or not is_definition):
            rule.apply(parsed.tree)
    after = dialect.generate(parsed.tree)
    if after == before and not parsed.is_mended:
        return Translation(sql, postgres, is_system_query)
    return Translation(after, postgres, is_system_query, _DEFINABLE_NAMES & names)


def _is_catalog_query(tree: exp.Expr) -> bool:
    for node in tree.find_all(exp.Table, exp.Cast, exp.Dot):
        if isinstance(node, exp.Table):
            if fold(node.db) in SYSTEM_SCHEMAS or (not node.db and fold(node.name) in PG_CATALOG_RELATIONS):
                return True
        elif isinstance(node, exp.Dot):
            if isinstance(node.expression, exp.Func) and fold(node.this.name) in SYSTEM_SCHEMAS:
                return True
        elif written_type(node).removesuffix("[]") in REG_TYPES:
            return True
    return False
