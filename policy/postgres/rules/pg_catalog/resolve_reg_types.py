"""Translates `regclass` and the other reg types, each an OID that is read from a name and shown as one.

Inside the query such a value is a plain OID. It becomes a name where PostgreSQL would call its output function: in the
result, and wherever it is used as text.
"""

from sqlglot import exp

from policy.postgres.array_input import read_array
from policy.postgres.system_tables import OID_COLUMNS
from policy.postgres.trees import (
    call,
    called_name,
    cast,
    is_text_cast,
    replace,
    replace_all,
    sources_of,
    without_parentheses,
    written_type,
)
from policy.sql.quoting import fold

REG_TYPES = frozenset(
    {"regclass", "regtype", "regproc", "regprocedure", "regnamespace", "regrole"}
    | {"regcollation", "regoper", "regoperator"}
)

_REGPROC_COLUMNS = (
    *("typinput", "typoutput", "typreceive", "typsend", "typmodin", "typmodout", "typanalyze", "typsubscript"),
    *("amhandler", "prosupport", "oprcode", "aggfnoid", "rngcanonical", "rngsubdiff"),
)
_TEXT_FUNCTIONS = frozenset({"format", "concat", "concat_ws", "quote_literal", "quote_nullable"})
_PASSING_FUNCTIONS = frozenset({"coalesce", "nullif", "min", "max"})
_COLLECTING_FUNCTIONS = frozenset({"array", "array_agg"})


def resolve_reg_types(tree: exp.Expr) -> None:
    types = _RegTypes(tree)
    for comparison in list(tree.find_all(exp.EQ, exp.NEQ, exp.In)):
        _read_literals(comparison, types)
    shown = [(node, kind) for node in _shown_values(tree) if (kind := types.of(node))]
    for node, kind in reversed(shown):
        _show(node, kind)
    replace_all(tree, exp.Cast, _as_oid)


class _RegTypes:
    """Tells which expressions have a reg type. A column that a subquery passes on is recognized by its name."""

    def __init__(self, tree: exp.Expr) -> None:
        reads_catalog = any(fold(table.name).startswith("pg_") for table in tree.find_all(exp.Table))
        self._columns = dict.fromkeys(_REGPROC_COLUMNS if reads_catalog else (), "regproc")
        self._outputs: dict[tuple[str, str], str] = {}
        sources = [node for node in tree.walk(bfs=False) if isinstance(node, exp.CTE | exp.Subquery)]
        # Go through them in both directions: a subquery reads those inside it, and a CTE those before it.
        for source in (*reversed(sources), *sources):
            self._note_outputs(source)

    def _note_outputs(self, source: exp.CTE | exp.Subquery) -> None:
        if not source.alias or not isinstance(source.this, exp.Query):
            return
        renamed = source.alias_column_names
        for position, column in enumerate(source.this.selects):
            if kind := self.of(column.unalias()):
                name = renamed[position] if position < len(renamed) else column.alias_or_name
                self._outputs[fold(source.alias), fold(name)] = kind

    def of(self, node: exp.Expr | None) -> str | None:
        """Returns the expression's reg type, such as `regclass` or `regclass[]`, or None."""
        if isinstance(node, exp.Cast):
            return written_type(node) if written_type(node).removesuffix("[]") in REG_TYPES else None
        if isinstance(node, exp.Column):
            return self._of_column(node)
        if isinstance(node, exp.Paren | exp.Subquery | exp.Alias | exp.Order | exp.Filter):
            return self.of(node.this)
        if isinstance(node, exp.Select | exp.Distinct):
            return self.of(node.expressions[0]) if len(node.expressions) == 1 else None
        if isinstance(node, exp.Case):
            return self._of_any([*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")])
        return self._of_call(node) if isinstance(node, exp.Anonymous) else None

    def _of_call(self, node: exp.Anonymous) -> str | None:
        name = called_name(node)
        if name.startswith("to_") and name.removeprefix("to_") in REG_TYPES:
            return name.removeprefix("to_")
        if name in _PASSING_FUNCTIONS:
            return self._of_any(node.expressions)
        kind = self._of_any(node.expressions) if name in _COLLECTING_FUNCTIONS or name == "unnest" else None
        if kind is None:
            return None
        return kind.removesuffix("[]") if name == "unnest" else f"{kind}[]"

    def _of_any(self, nodes: list[exp.Expr | None]) -> str | None:
        return next(filter(None, map(self.of, nodes)), None)

    def _of_column(self, column: exp.Column) -> str | None:
        name = fold(column.name)
        for source in sources_of(column):
            key = fold(source.name if isinstance(source, exp.Table) else source.alias), name
            if key in self._outputs:
                return self._outputs[key]
        return self._columns.get(name)


def _holds_oids(column: exp.Column) -> bool:
    tables = (each for each in sources_of(column) if isinstance(each, exp.Table) and not each.alias_column_names)
    return fold(column.name) == "oid" or any(
        fold(table.db) == "pg_catalog" and fold(f"{table.name}.{column.name}") in OID_COLUMNS for table in tables
    )


def _read_literals(comparison: exp.Expr, types: _RegTypes) -> None:
    """Casts a string that is compared with a reg type: in `typinput = 'array_in'`, the string names a function."""
    operands = list(comparison.iter_expressions())
    kind = next(filter(None, map(types.of, operands)), None)
    for operand in operands:
        if kind and operand.is_string:
            replace(operand, lambda literal: cast(literal, kind))


def _shown_values(tree: exp.Expr) -> list[exp.Expr]:
    values = [column.unalias() for select in _result_selects(tree) for column in select.expressions]
    for node in tree.find_all(exp.Cast, exp.DPipe, exp.Anonymous):
        if is_text_cast(node) or written_type(node) == "text[]":
            values.append(node.this)
        elif isinstance(node, exp.DPipe) or called_name(node) in _TEXT_FUNCTIONS:
            values.extend(node.iter_expressions())
        elif called_name(node) == "array_to_string":
            values.extend(node.expressions[:1])
    return values


def _result_selects(query: exp.Expr) -> list[exp.Select]:
    if isinstance(query, exp.SetOperation):
        return [*_result_selects(query.this), *_result_selects(query.expression)]
    if isinstance(query, exp.Subquery | exp.Copy):
        return _result_selects(query.this)
    return [query] if isinstance(query, exp.Select) else []


def _show(value: exp.Expr, kind: str) -> None:
    if isinstance(value, exp.Column) and isinstance(value.parent, exp.Select):
        name = value.this.copy()
        replace(value, lambda oid: exp.Alias(this=_as_name(oid, kind), alias=name))
    else:
        replace(value, lambda oid: _as_name(oid, kind))


def _as_name(value: exp.Expr, kind: str) -> exp.Expr:
    if kind.endswith("[]"):
        return call("postgres_reg_names", value, exp.Literal.string(kind.removesuffix("[]")))
    return call(f"{kind}out", value)


def _as_oid(node: exp.Cast) -> exp.Expr | None:
    kind = written_type(node)
    if kind.removesuffix("[]") not in REG_TYPES:
        return None
    if kind.endswith("[]"):
        return cast(_with_oids(node.this, kind.removesuffix("[]")), "UINTEGER[]")
    value = without_parentheses(node.this)
    is_number = isinstance(value, exp.Literal) and value.name.isdecimal()
    if is_number or written_type(value) == "oid" or (isinstance(value, exp.Column) and _holds_oids(value)):
        return cast(value, "UINTEGER")
    return call(f"{kind}in", cast(value, "VARCHAR"))


def _with_oids(array: exp.Expr, kind: str) -> exp.Expr:
    """Reads the names in an array that is written out, such as drizzle-kit's `'{int,int8}'::regtype[]`."""
    items = without_parentheses(array)
    if items.is_string:
        array = items = exp.Array(expressions=list(map(exp.convert, read_array(items.name)[0])))
    if isinstance(items, exp.Array):
        for item in list(items.expressions):
            if not isinstance(item, exp.Array):
                replace(item, lambda name: _as_oid(cast(name, kind)))
    return array
