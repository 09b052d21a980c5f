"""Finds the queries and the expressions in each kind of statement, and the table whose types a write's values take."""

import re
from dataclasses import replace

from sqlglot import exp

from policy.postgres.surroundings import Surroundings
from policy.postgres.trees import SETTING, Template, refusal, stores_its_sql, written_type
from policy.postgres.typed.conversions import convert
from policy.postgres.typed.queries import Queries, convert_column
from policy.postgres.typed.scopes import Scope, Source
from policy.postgres.typed.types import FLOATS, OPAQUE, UNKNOWN, Type, of_written
from policy.postgres.typed.values import Value
from policy.sql.quoting import fold

# A stored view cannot call our macros. Those that only mend an opaque value give way to DuckDB's own functions.
_IN_STORED_SQL = {
    r"postgres_(?:output|text|scalar_text)\(\$1\)": "CAST($1 AS VARCHAR)",
    r"postgres_numeric\(\$1\)": "CAST($1 AS DECIMAL(38, 10))",
    r"postgres_(?:zoned|summand|read_array)\(": "(",
    r"postgres_round(?:_numeric|_to)?\(": "round(",
    r"postgres_trunc_zoned\(": "date_trunc(",
}
_DEFAULTS = {
    "DateStyle": "ISO|$",
    "IntervalStyle": "postgres$|$",
    "TimeZone": "UTC$|Etc/UTC$|$",
    "bytea_output": "hex$|$",
    "extra_float_digits": "[1-3]|$",
}
_SETTING_HINTS = {"TimeZone": "Zones have no abbreviations here. Write OF in the template in place of TZ."}


def translate_typed(tree: exp.Expr, surroundings: Surroundings) -> None:
    _statement(tree, Queries(surroundings))
    is_stored = stores_its_sql(tree)
    for node in tree.find_all(Template):
        if (name := node.meta.get(SETTING)) and not re.match(
            _DEFAULTS[name], value := surroundings.setting(name) or ""
        ):
            raise refusal(
                f'writing this value as text while {name} is "{value}"', _SETTING_HINTS.get(name, f"RESET {name}.")
            )
        for macro, builtin in _IN_STORED_SQL.items() if is_stored and node.expressions else ():
            node.set("this", re.sub(macro, builtin, node.this))


def _statement(tree: exp.Expr, queries: Queries) -> None:
    if isinstance(tree, exp.Query | exp.Values):
        queries.outputs(tree, Scope())
        return
    scope = queries.with_ctes(tree, Scope())
    if isinstance(tree, exp.Insert):
        _insert(tree, queries, scope)
    elif isinstance(tree, exp.Update | exp.Delete | exp.Merge):
        _change(tree, queries, scope)
    elif isinstance(tree, exp.Create) and isinstance(tree.this, exp.Schema) and not tree.expression:
        _define(tree.this, queries, scope)
    elif isinstance(tree, exp.Create | exp.Copy | exp.Describe | exp.Summarize | exp.Alter | exp.Pivot):
        # A macro's parameters hide columns, and the options of these statements are no expressions.
        scope.columns = None
        skipped = ("with_", "properties", "params", "files", "credentials")
        queries.expressions(scope).inside(tree, *skipped)


def _insert(insert: exp.Insert, queries: Queries, outer: Scope) -> None:
    target, scope = insert.this, Scope(outer)
    table = target.this if isinstance(target, exp.Schema) else target
    names = [each.name for each in target.expressions] if target is not table else table.alias_column_names
    scope.columns = columns = queries.table_columns(table, Scope())
    scope.sources = [Source(table.alias_or_name, columns), Source("excluded", columns)]
    outputs = queries.outputs(insert.expression, outer, unifies=False) if insert.expression else None
    types = [scope.type_of("", name) or OPAQUE for name in names] or [kind for _, kind in columns or ()]
    for (_, values), kind in zip(outputs or (), () if insert.args.get("by_name") else types, strict=False):
        convert_column([value for value in values if _needs_conversion(value, kind)], kind)
    for part in filter(None, (insert.args.get("conflict"), insert.args.get("returning"))):
        _assign_or_read(part, queries, scope)


def _change(statement: exp.Expr, queries: Queries, scope: Scope) -> None:
    others = statement.args.get("using") or (statement.args.get("from_") or exp.From()).this or []
    for source in (statement.this, *(others if isinstance(others, list) else [others])):
        queries.add_source(source, scope)
    for part in list(statement.iter_expressions()):
        if part.arg_key not in ("this", "using", "from_", "with_"):
            _assign_or_read(part, queries, scope)


def _assign_or_read(part: exp.Expr, queries: Queries, scope: Scope) -> None:
    expressions = queries.expressions(scope)
    if isinstance(part, exp.OnConflict | exp.Whens | exp.When | exp.Update):
        for child in list(part.iter_expressions()):
            _assign_or_read(child, queries, scope)
    elif isinstance(part, exp.PropertyEQ | exp.EQ) and part.arg_key == "expressions":
        columns = {fold(name): kind for name, kind in scope.sources[0].columns or ()}
        value, kind = expressions.value(part.expression), columns.get(fold(part.this.name), OPAQUE)
        if _needs_conversion(value, kind):
            convert(value, kind).place()
    else:
        expressions.value(part)


def _define(table: exp.Schema, queries: Queries, scope: Scope) -> None:
    columns = [each for each in table.expressions if isinstance(each, exp.ColumnDef)]
    types = [of_written(written_type(column.kind)) for column in columns]
    types = [OPAQUE if kind.name in ("numeric", "bpchar") and not kind.digits else kind for kind in types]
    types = [kind if kind.name == "numeric" else replace(kind, digits=None) for kind in types]
    scope.columns = [(column.name, kind) for column, kind in zip(columns, types, strict=True)]
    expressions = queries.expressions(scope)
    for column, kind in zip(columns, types, strict=True):
        for constraint in column.constraints:
            if not isinstance(constraint.args.get("kind"), exp.DefaultColumnConstraint):
                expressions.value(constraint)
            elif _needs_conversion(value := expressions.value(constraint.kind.this), kind):
                convert(value, kind).place()
    expressions.values([each for each in table.expressions if each not in columns])


def _needs_conversion(value: Value, kind: Type) -> bool:
    """Returns whether DuckDB would store another value in a column of this type than PostgreSQL does."""
    if kind.name in ("opaque", "record") or kind.is_stand_in or isinstance(value.node, exp.Star):
        return False
    if value.type == UNKNOWN:
        return value.text is not None and not kind.is_a("text")
    is_text = kind.is_a("text") and not value.type.is_a("text", "int2", "int4", "int8", "opaque", "record")
    return is_text or (kind.is_a("numeric") and value.type.is_a(*FLOATS))
