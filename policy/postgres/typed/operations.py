"""Translates an operator with its operands: arithmetic, logic, comparisons, IN, BETWEEN, ANY and ALL."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from sqlglot import exp

from policy.postgres.trees import Postfix, Prefix, refusal, without_parentheses
from policy.postgres.typed import comparisons
from policy.postgres.typed.calls import Site, apply
from policy.postgres.typed.comparisons import COMPARISONS, comparable, compare, is_row
from policy.postgres.typed.outputs import Outputs, columns_of, convert_column
from policy.postgres.typed.types import BOOL, OPAQUE
from policy.postgres.typed.values import Value, fill, place_all


class Operands(Protocol):
    """Translates the parts of an operation in their places. `Expressions` is one."""

    def value(self, node: exp.Expr) -> Value: ...

    def values(self, nodes: Sequence[exp.Expr]) -> list[Value]: ...

    def inside(self, node: exp.Expr, *skipped: str) -> None: ...

    def condition(self, node: exp.Expr) -> None: ...

    def outputs(self, query: exp.Expr) -> Outputs: ...


@dataclass(frozen=True)
class Operations:
    operands: Operands

    def translate(self, node: exp.Expr, operator: str) -> Value:
        if operator in ("AND", "OR", "NOT") or operator.endswith(("TRUE", "FALSE", "UNKNOWN")):
            for operand in list(node.iter_expressions()):
                self.operands.condition(operand)
            return Value(node, BOOL)
        if isinstance(node, Prefix | Postfix):
            return self._unary(node, operator)
        if isinstance(node, exp.In):
            return self._in(node, operator)
        if isinstance(node, exp.Between):
            return self._between(node, operator)
        operands = node.expressions or [node.this, node.expression, *filter(None, [node.args.get("escape")])]
        if isinstance(operands[1], exp.Any | exp.All):
            return self._quantified(node, operator)
        values = self.operands.values(operands)
        if operator in COMPARISONS:
            if all(map(is_row, values)):
                return compare(operator, *values)
            place_all(comparable(values))
            return Value(node, BOOL)
        if operator == "OVERLAPS":
            values = [field for value in values for field in value.items or [value]]
        elif operator == "AT TIME ZONE":
            operator, values = "timezone", values[::-1]
        return apply(operator, values, Site(node, node)) or Value(node, OPAQUE)

    def _unary(self, node: exp.Expr, operator: str) -> Value:
        value = self.operands.value(node.this)
        if operator.endswith("NULL"):
            return comparisons.test_row(value, operator) if is_row(value) else Value(node, BOOL)
        return apply(operator, [value], Site(node, node)) or Value(node, OPAQUE)

    def _in(self, node: exp.In, operator: str) -> Value:
        left = self.operands.value(node.this)
        rows = node.expressions[0] if node.expressions and isinstance(node.expressions[0], exp.Values) else None
        if query := node.args.get("query") or rows:
            return self._against_query(node, left, query)
        if not node.expressions:
            self.operands.inside(node, "this")
            return Value(node, BOOL)
        items = self.operands.values(node.expressions)
        if is_row(left):
            found = comparisons.joined([compare("=", left, item) for item in items], needs_all=False)
            return fill("NOT $1", BOOL, found) if operator == "NOT IN" else found
        place_all(comparable([left, *items]))
        return Value(node, BOOL)

    def _against_query(self, node: exp.Expr, left: Value, query: exp.Expr) -> Value:
        """Gives both sides the types in which PostgreSQL would compare them."""
        fields = left.items if is_row(left) and not left.names else (left,)
        outputs = self.operands.outputs(query)
        for value, (_, values), (_, kind) in zip(fields or (), outputs or (), columns_of(outputs) or (), strict=False):
            other = Value(exp.Null(), kind)
            converted, wanted = comparable([value, other])
            if wanted is not other and kind.name == "json":
                raise refusal("comparing JSON with a subquery's rows", "Use EXISTS.")
            converted.place()
            if wanted is not other:
                convert_column(values, wanted.type)
        return Value(node, BOOL)

    def _between(self, node: exp.Between, operator: str) -> Value:
        values = self.operands.values([node.this, node.args["low"], node.args["high"]])
        has_mixed_floats = len({value.type.name for value in values}) > 1 and any(v.type.is_a("float4") for v in values)
        if node.args.get("symmetric") is None and not is_row(values[0]) and not has_mixed_floats:
            place_all(comparable(values))
            return Value(node, BOOL)
        found = comparisons.between(values[0], values[1], values[2], bool(node.args.get("symmetric")))
        return fill("NOT $1", BOOL, found) if operator.startswith("NOT") else found

    def _quantified(self, node: exp.Expr, operator: str) -> Value:
        left, operand = self.operands.value(node.this), node.expression.this
        is_query = isinstance(without_parentheses(operand), exp.Query | exp.Values)
        if is_query and operator in COMPARISONS:
            if is_row(left) and operator != ("<>" if isinstance(node.expression, exp.All) else "="):
                raise refusal(f"{operator} between a row and each row of a subquery")
            return self._against_query(node, left, operand)
        array = self.operands.value(operand)
        if is_query:
            array = fill("array($1)", array.type.with_dimensions(1), array)

        def test(one: Value, other: Value) -> Value:
            if operator in COMPARISONS:
                return compare(operator, one, other)
            return apply(operator, [one, other], None) or fill(f"$1 {operator} $2", BOOL, one, other)

        needs_all = isinstance(node.expression, exp.All)
        return comparisons.quantified(test, operator, left, array, needs_all) or Value(node, BOOL)
