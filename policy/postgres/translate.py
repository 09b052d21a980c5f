"""Decides whether a statement needs translating, and applies the rules in order."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import SqlglotError

from catalog.errors import SqlState, StatementError
from policy.postgres.rules.check_templates import drop_macros_from_stored_sql, require_default_styles
from policy.postgres.rules.compile_templates import (
    TEMPLATE_FUNCTIONS,
    compile_input_templates,
    compile_output_templates,
)
from policy.postgres.rules.drop_collations import drop_collations
from policy.postgres.rules.expand_quantifiers import expand_quantifiers
from policy.postgres.rules.find_public import find_public
from policy.postgres.rules.number_rows import SERIAL_TYPES, number_rows
from policy.postgres.rules.pass_rows import pass_rows
from policy.postgres.rules.pg_catalog.limit_empty_queries import limit_empty_queries
from policy.postgres.rules.pg_catalog.read_system_columns import read_system_columns
from policy.postgres.rules.pg_catalog.read_vectors import read_vectors
from policy.postgres.rules.pg_catalog.resolve_reg_types import REG_TYPES, resolve_reg_types
from policy.postgres.rules.read_array_literals import read_array_literals
from policy.postgres.rules.read_hex_bytea import read_hex_bytea
from policy.postgres.rules.rename_functions import MISSING_FORMS, MISSING_FUNCTIONS, rename_missing_functions
from policy.postgres.rules.rename_types import (
    MISSING_TYPES,
    rename_missing_types,
    rename_unlike_types,
    size_stored_numerics,
)
from policy.postgres.rules.selects.call_set_functions import SET_FUNCTIONS, call_missing_set_functions
from policy.postgres.rules.selects.keep_ties import keep_ties
from policy.postgres.rules.selects.name_columns import UNNAMED, fold_names, name_columns, name_used_columns
from policy.postgres.rules.selects.order_columns import order_columns
from policy.postgres.rules.selects.order_nulls import order_nulls
from policy.postgres.rules.selects.select_from_functions import SCALARS_IN_FROM, select_from_scalars, select_from_sets
from policy.postgres.rules.selects.unnest_side_by_side import unnest_side_by_side
from policy.postgres.rules.selects.unqualify_columns import unqualify_columns
from policy.postgres.rules.spare_zones import spare_zones
from policy.postgres.surroundings import Surroundings
from policy.postgres.syntax.edits import write
from policy.postgres.syntax.parser import parse
from policy.postgres.system_tables import PG_CATALOG_RELATIONS, SYSTEM_SCHEMAS
from policy.postgres.trees import USER_DEFINED, called_name, limited_copying, stores_its_sql, written_type
from policy.postgres.typed.signatures import SIGNATURES
from policy.postgres.typed.statements import Statements
from policy.sql.quoting import fold


@dataclass(frozen=True)
class Translation:
    """A statement in DuckDB's SQL. `postgres` is true if it has PostgreSQL's meaning where the dialects disagree."""

    sql: str
    postgres: bool
    is_system_query: bool = False
    prelude: tuple[str, ...] = ()
    """Statements that must run before it, in the same transaction."""


@dataclass(frozen=True)
class _Rule:
    apply: Callable[[exp.Expr], None]
    in_any_dialect: bool = False
    """True if the rule touches only what DuckDB would refuse, so that no statement of DuckDB's changes meaning."""
    in_definitions: bool = True
    """False if the rule puts a macro into SQL that would run without it. A stored view cannot call our macros."""


# These need no types, and look for the forms that the statement was written in.
_FIRST_RULES = (
    _Rule(fold_names),
    _Rule(name_columns),  # This goes early, while each column still has the form that names it.
    _Rule(name_used_columns, in_any_dialect=True),
    _Rule(size_stored_numerics),
    _Rule(spare_zones),
    _Rule(unqualify_columns),
    _Rule(pass_rows),
    _Rule(limit_empty_queries),  # This precedes the rules that put columns inside calls.
    _Rule(order_columns),
    _Rule(drop_collations, in_any_dialect=True),
    _Rule(order_nulls),
    _Rule(read_vectors),
    _Rule(read_system_columns),
    _Rule(resolve_reg_types, in_any_dialect=True),
    _Rule(select_from_scalars, in_any_dialect=True),
    _Rule(select_from_sets),
    _Rule(unnest_side_by_side),
)
# These serve DuckDB's dialect, and whatever `typed/` has left as it was written.
_LAST_RULES = (
    _Rule(drop_macros_from_stored_sql),
    _Rule(keep_ties),
    _Rule(read_hex_bytea, in_any_dialect=True),  # This alone changes valid SQL: DuckDB would read other bytes.
    _Rule(read_array_literals, in_any_dialect=True),
    _Rule(expand_quantifiers, in_any_dialect=True),
    _Rule(call_missing_set_functions, in_any_dialect=True),
    _Rule(compile_output_templates, in_any_dialect=True),
    _Rule(compile_input_templates, in_any_dialect=True, in_definitions=False),
    _Rule(rename_missing_functions, in_any_dialect=True),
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
    | {*SIGNATURES, *SERIAL_TYPES}
)
# Tableau writes LOCAL, which means nothing in PostgreSQL and is a syntax error in DuckDB.
_TEMPORARY_SCOPE = re.compile(r"\A(\s*create\s+)(?:local|global)(?=\s+temp)", re.IGNORECASE)
# These kinds of statement compute values, so they are refused if the translator cannot read them.
_COMPUTING = re.compile(r"\A[\s(]*(with|values|from|insert|update|delete|merge)\b|\bselect\b", re.IGNORECASE)
_WORD = re.compile(r"[a-z_][a-z_0-9]*")
_CALLED = re.compile(r"\b([a-z_][a-z_0-9]*+)\s*\(")
_UNCALLED = re.compile(r"\b([a-z_][a-z_0-9]*+)(?!\s*\()")
_SUBQUERY_IN_FROM = re.compile(r"from[\s(]*\(\s*(?:select|with)\b")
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
# Some rules repeat an operand, so nesting them multiplies a statement's size. This many nodes take about a second.
_MAX_COPIED_NODES = 20_000
_NOTHING_KNOWN = Surroundings()


def translate(sql: str, postgres_dialect: bool, surroundings: Surroundings = _NOTHING_KNOWN) -> Translation:
    """Returns one statement in DuckDB's SQL. Raises StatementError for what cannot get PostgreSQL's answer."""
    sql = _TEMPORARY_SCOPE.sub(r"\1", sql)
    if not postgres_dialect and not _may_need_translating(sql):
        return Translation(sql, postgres=False)
    try:
        with limited_copying(_MAX_COPIED_NODES + len(sql)):
            return _apply_rules(sql, postgres_dialect, surroundings)
    except (SqlglotError, RecursionError):
        if not (postgres_dialect and _COMPUTING.search(sql)):
            return Translation(sql, postgres=False)
    message = "this statement cannot be given PostgreSQL's meaning, since its syntax is not understood"
    hint = "To run it as DuckDB reads it, SET dialect = 'duckdb'."
    raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, hint, code="not translated")


def _may_need_translating(sql: str) -> bool:
    """Errs towards yes: it reads strings and comments as if they were code."""
    lowered = sql.lower()
    words = set(_WORD.findall(lowered))
    return (
        not words.isdisjoint(_POSTGRES_WORDS)
        or any(mark.search(lowered) for mark in _POSTGRES_MARKS)
        or any(use.search(lowered) for triggers, use in _POSTGRES_USES if not words.isdisjoint(triggers))
        or _may_use_a_name_of_postgres(lowered)
    )


def _may_use_a_name_of_postgres(lowered: str) -> bool:
    """Returns whether a subquery's column may be called by its function's name, or by one in quotes."""
    if not _SUBQUERY_IN_FROM.search(lowered):
        return False
    called = set(_CALLED.findall(lowered)) - {"from", "as", "and", "or", "on", "select", "where", "in", "not", "join"}
    return '"' in lowered or UNNAMED in lowered or not called.isdisjoint(_UNCALLED.findall(lowered))


def _apply_rules(sql: str, postgres_dialect: bool, surroundings: Surroundings) -> Translation:
    parsed = parse(sql, postgres_dialect)
    tree = parsed.tree
    _mark_own_names(tree, surroundings)
    # A stored view reads DuckDB's own pg_catalog, not the system tables that clients browse.
    is_definition = stores_its_sql(tree)
    is_system_query = not is_definition and (parsed.names_pg_catalog or _is_catalog_query(tree))
    postgres, prelude = postgres_dialect or is_system_query, tuple[str, ...]()
    if postgres and not (postgres_dialect or parsed.names_pg_catalog):  # Its tokens were read as DuckDB's.
        return _apply_rules(sql, True, surroundings)

    def apply(rules: tuple[_Rule, ...]) -> None:
        for rule in rules:
            if (postgres or rule.in_any_dialect) and (rule.in_definitions or not is_definition):
                rule.apply(tree)

    apply(_FIRST_RULES)
    if postgres:
        find_public(tree, surroundings)
        Statements(surroundings).translate(tree)
        require_default_styles(tree, surroundings)
        prelude = tuple(number_rows(tree, surroundings))
    apply(_LAST_RULES)
    return Translation(write(tree), postgres, is_system_query, prelude)


def _mark_own_names(tree: exp.Expr, surroundings: Surroundings) -> None:
    nodes = list(tree.find_all(exp.Anonymous, exp.DataType))
    names = [called_name(node) or written_type(node).partition("[")[0] for node in nodes]
    definable = _DEFINABLE_NAMES.intersection(names)
    own = surroundings.defined(definable) if definable else ()
    for node, name in zip(nodes, names, strict=True):
        node.meta[USER_DEFINED] = name in own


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
