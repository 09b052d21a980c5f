"""The columns that a query gives, and how one of them is converted where the query stands."""

from dataclasses import replace

from sqlglot import exp

from policy.postgres.trees import Template, clause, refusal
from policy.postgres.typed.conversions import convert, unify
from policy.postgres.typed.types import OPAQUE, TEXT, UNKNOWN, Type
from policy.postgres.typed.values import Value

Outputs = list[tuple[str, list[Value]]] | None
"""A query's columns, each with the values that make it: one for a SELECT, and more for VALUES or a UNION."""


def columns_of(outputs: Outputs) -> list[tuple[str, Type]] | None:
    return None if outputs is None else [(name, _known(values[0].type)) for name, values in outputs]


def _known(kind: Type) -> Type:
    return OPAQUE if kind.name == "record" else TEXT if kind == UNKNOWN else kind


def united(left: Outputs, right: Outputs) -> Outputs:
    if left is None or right is None or len(left) != len(right):
        return None
    return [(name, [*values, *more]) for (name, values), (_, more) in zip(left, right, strict=True)]


def unified(values: list[Value]) -> list[Value]:
    kind = unify([replace(value, node=exp.Null()) for value in values])[1]
    if kind.name in ("opaque", "record"):
        return [replace(value, type=OPAQUE) for value in values]
    return convert_column(values, kind)


def convert_column(values: list[Value], kind: Type) -> list[Value]:
    """Converts the values of one column in their places."""
    return [_converted(value, kind) for value in values]


def _converted(value: Value, kind: Type) -> Value:
    name = exp.to_identifier(value.node.name or "?column?", quoted=True)
    result = convert(value, kind)
    if result.node is value.node or not (value.star or (value.slot and isinstance(value.slot[0], exp.Select))):
        result.place()
        return result
    named = exp.Alias(this=result.node, alias=name)  # A cast would take the column's name away.
    if value.star:
        _replace_in_star(value.star, named)
    else:
        replace(result, node=named).place()
    return replace(result, slot=(named, "this", None), star=None)


def _replace_in_star(star: exp.Expr, named: exp.Alias) -> None:
    holder = star.parent
    if isinstance(select := holder, exp.Select):
        index, holder = star.index, clause("", star)
        select.set("expressions", holder, index)
    if not isinstance(holder, Template):
        raise refusal("converting a column of this *", "Name the columns.")
    holder.append("expressions", named)
    holder.set("this", f"$1 REPLACE ({', '.join(f'${at}' for at in range(2, len(holder.expressions) + 1))})")
