"""Translates a call of a function, an aggregate or an operator by its signature."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from policy.postgres.trees import clause, copied, refusal, template
from policy.postgres.typed import arrays, decimals, documents, formatting, intervals, opaque, regexes, texts, times
from policy.postgres.typed.conversions import convert, unify
from policy.postgres.typed.signatures import Signature, choose, named_type
from policy.postgres.typed.types import OPAQUE, UNKNOWN, Type, common_type, of_written
from policy.postgres.typed.values import Builder, Call, Value, fill

_BUILDERS: Mapping[str, Builder] = {
    **arrays.BUILDERS,
    **decimals.BUILDERS,
    **documents.BUILDERS,
    **formatting.BUILDERS,
    **intervals.BUILDERS,
    **opaque.BUILDERS,
    **regexes.BUILDERS,
    **texts.BUILDERS,
    **times.BUILDERS,
}
CALL_CLAUSES = (exp.Window, exp.Filter, exp.IgnoreNulls, exp.RespectNulls)
_AGGREGATE = re.compile(r"\b(\w+)\{([^{}]*)\}")


@dataclass(frozen=True)
class Site:
    """Where a call stands in the statement. An operation that a rule makes up has no site."""

    whole: exp.Expr
    """The call with its FILTER and OVER."""
    call: exp.Expr
    place: exp.Expr | None = None
    """The node that holds it."""
    is_distinct: bool = False
    order: Sequence[exp.Expr] = ()
    is_descending: bool = False

    def aggregate(self, text: str, values: Sequence[Value]) -> exp.Expr:
        name, _, arguments = text.removesuffix(")").partition("(")
        inner = [template(arguments, *(copied(value.node) for value in values)), *(copied(each) for each in self.order)]
        inner[0].set("this", arguments)
        order = " ORDER BY " * bool(self.order) + ", ".join(f"${at + 2}" for at in range(len(self.order)))
        call = clause(f"{name}({'DISTINCT ' * self.is_distinct}$1{order})", *inner)
        if self.whole is self.call:
            return call
        copy = holder = copied(self.whole)
        while isinstance(holder.this, CALL_CLAUSES):
            holder = holder.this
        holder.set("this", call)
        return copy


def apply(name: str, arguments: Sequence[Value], site: Site | None) -> Value | None:
    """Returns None if PostgreSQL has no such signature."""
    is_operator = not name[0].isalpha() or name[0].isupper()
    chosen = choose(name, [value.type for value in arguments], is_operator)
    if chosen is None:
        return None
    signature, wanted = chosen
    if signature.body == "refused":
        raise refusal(f"{'the operator ' * is_operator}{name}({', '.join(wanted)})")
    values, shared = _converted(arguments, wanted)
    result, body = _result(signature, values, shared), signature.body
    call = Call(name, values, site.aggregate if site else _no_aggregate, bool(site and site.is_descending))
    if body is None:
        return _as_written(name, values, result, site)
    if body.startswith("@"):
        value = _BUILDERS[body[1:]](call) or _as_written(name, values, result, site)
    else:
        value = _filled(body, result, call)
    if not signature.result.startswith("setof "):
        return value
    if site and isinstance(site.place, exp.Table | exp.Lateral) and value.node.name.startswith("generate_series("):
        # In FROM, DuckDB's own series streams its rows, where a list would hold them all.
        return replace(value, type=value.type.with_dimensions(0))
    return fill("unnest($1)", value.type.with_dimensions(value.type.dimensions - 1), value)


def _converted(arguments: Sequence[Value], wanted: Sequence[str]) -> tuple[list[Value], Type]:
    """Returns the arguments in their parameters' types, and what `T` stands for."""
    generic = [value for value, name in zip(arguments, wanted, strict=True) if name.startswith("T")]
    shared = common_type([value.type.element for value in generic]) if generic else OPAQUE
    if shared.name == "numeric" and not any(value.type.dimensions for value in generic):
        shared = unify(generic)[1]
    values = []
    for value, name in zip(arguments, wanted, strict=True):
        if name.startswith("T"):
            value = convert(value, shared.with_dimensions(value.type.dimensions or int(name.endswith("[]"))))
        elif name not in ("?", "any"):
            value = convert(value, named_type(name))
        values.append(value)
    return values, shared


def _result(signature: Signature, values: Sequence[Value], shared: Type) -> Type:
    name = signature.result.removeprefix("setof ")
    if name == "same":
        result = values[0].type if values[0].type != UNKNOWN else OPAQUE
    elif name.startswith("T"):
        result = shared.with_dimensions(int(name.endswith("[]")))
    else:
        result = of_written(name.removesuffix("*"))
        result = replace(result, is_stand_in=True) if name.endswith("*") else result
    is_list = signature.result.startswith("setof ") and signature.body is not None
    return result.with_dimensions(result.dimensions + 1) if is_list else result


def _as_written(name: str, values: Sequence[Value], result: Type, site: Site | None) -> Value:
    if site is None:
        return fill(f"$1 {name} $2", result, *values)
    for value in values:
        value.place()
    return Value(site.whole, result)


def _filled(body: str, result: Type, call: Call) -> Value:
    body = body.replace("RESULT", result.sql)
    aggregates: list[Value] = []

    def taken_out(match: re.Match[str]) -> str:
        aggregates.append(Value(call.aggregate(f"{match[1]}({match[2]})", call.arguments), OPAQUE))
        return f"${len(aggregates)}"

    outer = _AGGREGATE.sub(taken_out, body) if _AGGREGATE.search(body) else body
    return fill(outer, result, *(aggregates or call.arguments))


def _no_aggregate(text: str, values: Sequence[Value]) -> exp.Expr:
    raise AssertionError("Only a call in the statement can be an aggregate")
