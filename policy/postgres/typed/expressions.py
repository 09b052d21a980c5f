"""Translates an expression from its leaves upwards. What it does not know keeps its text, and has an opaque type."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from catalog.errors import StatementError
from policy.postgres.surroundings import Surroundings
from policy.postgres.time_input import time_literal
from policy.postgres.trees import (
    FOR_DATE,
    Prefix,
    called_name,
    operator_of,
    outermost_parentheses,
    refusal,
    without_parentheses,
    written_type,
)
from policy.postgres.typed import arrays, comparisons, intervals, literals
from policy.postgres.typed.calls import CALL_CLAUSES, Site, apply
from policy.postgres.typed.comparisons import comparable
from policy.postgres.typed.conversions import cast, convert, unify
from policy.postgres.typed.operations import Operations
from policy.postgres.typed.outputs import Outputs, columns_of
from policy.postgres.typed.scopes import Scope, Source
from policy.postgres.typed.types import BOOL, OPAQUE, RECORD, TEXT, UNKNOWN, Type, of_stored, of_written
from policy.postgres.typed.values import Parameter, Value, constant, fill, place_all
from policy.sql.quoting import fold

_CLOCKS: Mapping[type, str] = {
    exp.CurrentDate: "date",
    exp.CurrentTime: "timetz",
    exp.CurrentTimestamp: "timestamptz",
    exp.Localtime: "time",
    exp.Localtimestamp: "timestamp",
}
_CASTS = ("bool", "date", "float4", "float8", "int2", "int4", "int8", "text", "timestamptz")


@dataclass(frozen=True)
class Expressions:
    scope: Scope
    surroundings: Surroundings
    query: Callable[[exp.Expr, Scope], Outputs]
    """Translates a subquery."""

    def value(self, node: exp.Expr) -> Value:
        """Puts the translation in the node's place, and returns it."""
        slot = (node.parent, node.arg_key, node.index) if node.parent is not None and node.arg_key else None
        value = replace(self._translated(node), slot=slot)
        if value.node is not node:
            value.place()
        return value

    def outputs(self, query: exp.Expr) -> Outputs:
        return self.query(query, self.scope)

    def values(self, nodes: Sequence[exp.Expr]) -> list[Value]:
        return [self.value(node) for node in list(nodes)]

    def inside(self, node: exp.Expr, *skipped: str) -> None:
        for child in [child for child in node.iter_expressions() if child.arg_key not in skipped]:
            self.value(child)

    def condition(self, node: exp.Expr) -> None:
        value = self.value(node)
        if value.type == UNKNOWN and value.text is not None:
            convert(value, BOOL).place()

    def _translated(self, node: exp.Expr) -> Value:
        match node:
            case exp.Literal():
                return Value(node, UNKNOWN, node.name) if node.is_string else self._number(node, node.name)
            case exp.Null():
                return Value(node, UNKNOWN, is_null=True)
            case exp.Boolean():
                return Value(node, BOOL)
            case exp.Placeholder() if node.name.isdecimal():
                return self._parameter(node, int(node.name))
            case exp.Column() if not node.is_star:
                return self._column(node)
            case exp.Paren():
                return replace(self.value(node.this), node=node)
            case exp.Tuple():
                return Value(node, RECORD, items=tuple(self.values(node.expressions)))
            case exp.Array():
                return self._array(node, None)
            case exp.Bracket():
                return self._subscript(node)
            case exp.Cast():
                return self._cast(node)
            case exp.Interval() if node.this.is_string and not node.text("unit").upper().endswith("S"):
                return constant(time_literal(node.this.name, "interval", node.text("unit")), Type("interval"))
            case exp.Case():
                return self._case(node)
            case exp.Query() | exp.Values():
                columns = columns_of(self.outputs(node))
                return Value(node, columns[0][1] if columns and len(columns) == 1 else OPAQUE)
            case exp.Lambda() | exp.Comprehension():
                # Their parameters hide columns, and only DuckDB knows their types.
                replace(self, scope=Scope(self.scope, columns=None)).inside(node)
                return Value(node, OPAQUE)
            case exp.WindowSpec():
                bounds = [each for each in node.iter_expressions() if each.arg_key in ("start", "end")]
                for bound in self.values(bounds):
                    if bound.type == UNKNOWN and bound.text and not bound.text.isdecimal():
                        convert(bound, Type("interval")).place()
                return Value(node, OPAQUE)
            case exp.Collate():
                return Value(node, self.value(node.this).type)
        if (
            operator_of(node) == "-"
            and isinstance(node, Prefix)
            and _is_number(number := without_parentheses(node.this))
        ):
            return self._number(node, f"-{number.name}")
        if operator := operator_of(node):
            return Operations(self).translate(node, operator)
        if isinstance(node, (exp.Anonymous, exp.WithinGroup, *CALL_CLAUSES)):
            return self._call(node)
        self.inside(node)
        kind = "bool" if isinstance(node, exp.Exists) else "interval" if isinstance(node, exp.Interval) else "opaque"
        return Value(node, Type(_CLOCKS.get(type(node), kind)))

    def _number(self, node: exp.Expr, text: str) -> Value:
        if "_" in text or "x" in text.lower():  # These are DuckDB's ways to write a number.
            return Value(node, OPAQUE)
        number = literals.number(text)
        return replace(number, node=node) if number.node.name in (text, f"({text})") else number

    def _parameter(self, node: exp.Expr, number: int) -> Value:
        declared, parameter = self.surroundings.parameter_type(number), Parameter(number, self.surroundings)
        value = Value(node, UNKNOWN, parameter=parameter)
        if declared and declared.startswith("DECIMAL"):
            return convert(value, Type("numeric", declared.count("[")))
        return replace(value, type=of_stored(declared)) if declared else value

    def _column(self, node: exp.Column) -> Value:
        kind = self.scope.type_of(node.table, node.name)
        if kind and not node.table and not _may_name_an_output(node) and (table := self.scope.qualifier_for(node.name)):
            node.set("table", exp.to_identifier(table, quoted=True))
        source = self.scope.source(node.name) if kind is None else None
        return self._whole_row(node, source) if source and source.columns else Value(node, kind or OPAQUE)

    def _whole_row(self, node: exp.Expr, source: Source) -> Value:
        columns = source.columns or ()
        fields = (Value(exp.column(name, source.name, quoted=True), kind) for name, kind in columns)
        row = Value(node, RECORD, items=tuple(fields), names=tuple(name for name, _ in columns))
        if source.may_be_missing:  # For the missing row, DuckDB has one whose fields are all NULL.
            row = replace(
                row, node=fill("CASE WHEN NOT $1 THEN $2 END", RECORD, comparisons.test_row(row, "IS NULL"), row).node
            )
        return row

    def _array(self, node: exp.Array, wanted: Type | None) -> Value:
        items = [
            self._array(item, wanted) if isinstance(item, exp.Array) and wanted else self.value(item)
            for item in list(node.expressions)
        ]
        return arrays.construct(items, wanted) or Value(node, OPAQUE)

    def _subscript(self, node: exp.Bracket) -> Value:
        brackets = [node]
        while isinstance(brackets[0].this, exp.Bracket):
            brackets.insert(0, brackets[0].this)
        base, subscripts = self.value(brackets[0].this), list[arrays.Subscript]()
        for index in (index for bracket in brackets for index in list(bracket.expressions)):
            if isinstance(index, exp.Slice) and not index.args.get("step"):
                low, high = (bound and self.value(bound) for bound in (index.this, index.expression))
                subscripts.append((low, high))
            else:
                subscripts.append(self.value(index))
        if base.type.is_a("json") and all(isinstance(key, Value) and key.type != OPAQUE for key in subscripts):
            keys = [convert(key, TEXT) for key in subscripts if isinstance(key, Value)]
            return apply("json_extract_path", [base, *keys], None) or Value(node, OPAQUE)
        is_plain = len(subscripts) == len(brackets) and not any(s.args.get("step") for s in node.find_all(exp.Slice))
        return arrays.subscript(base, subscripts) if base.type.dimensions and is_plain else Value(node, OPAQUE)

    def _cast(self, node: exp.Cast) -> Value:
        written, operand = written_type(node), without_parentheses(node.this)
        # PostgreSQL ignores an array's size. For any other value than its own literal, the type is DuckDB's ARRAY.
        target = of_written(re.sub(r"\[\d+", "[", written) if operand.is_string and "{" in operand.name else written)
        if isinstance(operand, exp.Array) and target.dimensions and not isinstance(node, exp.TryCast):
            array = self._array(operand, replace(target, digits=None))
            return cast(array, target) if array.type != OPAQUE else self._opaque_cast(node, array, target)
        value = self.value(node.this)
        if (fields := written.partition("interval ")[2]) and target == OPAQUE:
            if value.text is None:
                raise refusal(f"a cast to interval {fields}", "Use date_trunc.")
            return constant(time_literal(value.text, "interval", fields), Type("interval"))
        if isinstance(node, exp.TryCast) or target == OPAQUE:
            return Value(node, OPAQUE)
        if value.type == OPAQUE:
            return self._opaque_cast(node, value, target)
        result = cast(value, target)
        # In GROUP BY and ORDER BY, a plain number or name would be taken for a column of the result.
        is_bare = result.text is not None and result.type.is_a("int4", "int8")
        is_bare |= isinstance(without_parentheses(result.node), exp.Column)
        return (
            replace(fill(f"CAST($1 AS {result.type.sql})", result.type, result), text=result.text)
            if is_bare
            else result
        )

    def _opaque_cast(self, node: exp.Cast, value: Value, target: Type) -> Value:
        """Our macros tell by `typeof` what the translator cannot."""
        if target.is_a("text", "bpchar"):
            may_be_array = isinstance(
                without_parentheses(value.node), exp.Column | exp.Array | exp.Anonymous | exp.Cast
            )
            return cast(fill("postgres_text($1)" if may_be_array else "postgres_scalar_text($1)", TEXT, value), target)
        if target.name == "numeric" and target.digits is None:
            if target.dimensions:
                return Value(node, OPAQUE)
            return fill("postgres_numeric($1)", Type("numeric", 0, 38, 10, is_rounded=True), value)
        plain = target if target.name == "numeric" else replace(target, digits=None)
        return cast(fill(f"CAST($1 AS {plain.sql})", plain, value), target)

    def _case(self, node: exp.Case) -> Value:
        branches = node.args["ifs"]
        if node.this is None:
            for branch in branches:
                self.condition(branch.this)
        else:
            subject, *options = self.values([node.this, *(branch.this for branch in branches)])
            place_all(comparable([convert(subject, TEXT) if subject.type == UNKNOWN else subject, *options]))
        results = [branch.args["true"] for branch in branches] + list(filter(None, [node.args.get("default")]))
        converted, kind = unify(self.values(results))
        place_all(converted)
        return Value(node, kind)

    def _call(self, whole: exp.Expr) -> Value:
        call, place = whole, whole.parent
        while isinstance(call, CALL_CLAUSES):
            self.inside(call, "this")
            call = call.this
        if isinstance(call, exp.WithinGroup):
            return self._ordered_set(whole, call)
        if not (name := called_name(call)):
            self.inside(call)
            return Value(whole, OPAQUE)
        nodes, order, is_distinct = list(call.expressions), [], False
        if nodes and isinstance(nodes[-1], exp.Order):
            self.inside(nodes[-1], "this")
            nodes[-1], order = nodes[-1].this, nodes[-1].expressions
        if nodes and isinstance(nodes[0], exp.Distinct):
            nodes[:1], is_distinct = nodes[0].expressions, True
        if name == "make_interval":
            return self._make_interval(call, nodes)
        if name == "array" and len(nodes) == 1 and isinstance(nodes[0], exp.Query):
            kind = self.value(nodes[0]).type
            return Value(whole, kind.with_dimensions(kind.dimensions + 1))
        try:
            values = self.values(nodes)
        except StatementError as error:
            if name == "try" and error.sqlstate.startswith("22"):  # DuckDB's TRY gives NULL for a bad literal too.
                return constant("NULL", OPAQUE)
            raise
        if any(isinstance(node, exp.Kwarg | exp.PropertyEQ) or called_name(node) == "columns" for node in nodes):
            return Value(whole, OPAQUE)
        if call.meta.get(FOR_DATE) and len(values) == 2 and values[1].type.is_a("date"):
            values[1] = convert(values[1], Type("timestamp"))
        site = Site(whole, call, place, is_distinct, order)
        return self._special(name, whole, values) or apply(name, values, site) or Value(whole, OPAQUE)

    def _special(self, name: str, node: exp.Expr, values: list[Value]) -> Value | None:
        """Serves what looks like a call, and is syntax to PostgreSQL."""
        if name in ("coalesce", "greatest", "least") and values:
            converted, kind = unify(values)
            if name != "coalesce" and kind.is_a("interval"):
                return intervals.extreme(converted, ">" if name == "greatest" else "<")
            place_all(converted)
            return Value(node, kind)
        if name == "row":
            return Value(node, RECORD, items=tuple(values))
        if name == "nullif" and len(values) == 2:
            return comparisons.null_if(*values)
        if name in _CASTS and len(values) == 1:
            target, is_known = Type(name), values[0].type != OPAQUE
            return convert(values[0], target) if is_known else fill(f"CAST($1 AS {target.sql})", target, *values)
        return None

    def _make_interval(self, call: exp.Expr, nodes: list[exp.Expr]) -> Value:
        units = ["years", "months", "weeks", "days", "hours", "mins", "secs"]
        parts = {}
        for at, node in enumerate(nodes[: len(units)]):
            is_named = isinstance(node, exp.Kwarg | exp.PropertyEQ)
            parts[fold(node.this.name) if is_named else units[at]] = self.value(node.expression if is_named else node)
        if len(parts) != len(nodes) or not parts.keys() <= set(units):
            raise refusal("this call of make_interval", f"Its arguments are {', '.join(units)}.")
        values = [parts.get(unit) or literals.number("0") for unit in units]
        return apply("make_interval", values, None) or Value(call, OPAQUE)

    def _ordered_set(self, whole: exp.Expr, call: exp.WithinGroup) -> Value:
        order = call.expression.expressions
        values = self.values([*call.this.expressions, *(ordered.this for ordered in order)])
        site = Site(whole, call, is_descending=bool(order[0].args.get("desc")))
        return apply(f"{called_name(call.this)} within group", values, site) or Value(whole, OPAQUE)


def _is_number(node: exp.Expr) -> bool:
    return isinstance(node, exp.Literal) and not node.is_string


def _may_name_an_output(column: exp.Column) -> bool:
    """Returns whether the name stands alone in ORDER BY or DISTINCT ON, where a column of the result comes first."""
    holder = outermost_parentheses(column).parent
    if isinstance(holder, exp.Ordered):
        return holder.parent is not None and isinstance(holder.parent.parent, exp.Query)
    return isinstance(holder, exp.Tuple) and isinstance(holder.parent, exp.Distinct) and holder.arg_key == "on"
