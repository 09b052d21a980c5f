"""An expression with its type, and the templates that make one of others."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from policy.postgres.surroundings import Surroundings
from policy.postgres.trees import PLACEHOLDER, SETTINGS, Template, put, template, without_parentheses
from policy.postgres.typed.types import TEXT, UNKNOWN, Type
from policy.sql.quoting import quote_literal

FAILURE_MARK = "duckshare$error "
"""It starts the message of an error that a template raises."""
# DuckDB's `error` counts as volatile, which would bar an expression from a window's order, a generated column and the
# result cache. A cast of the message fails as surely, and the engine takes the message out of that error.
_ERROR = re.compile(r"\berror\(((?:'[^']*'|[^()']|\([^()]*\))*)\)")

Slot = tuple[exp.Expr, str, int | None]


@dataclass(frozen=True)
class Parameter:
    number: int
    surroundings: Surroundings


@dataclass(frozen=True)
class Value:
    node: exp.Expr
    type: Type
    text: str | None = None
    """The text of a string or a number that is a constant."""
    is_null: bool = False
    parameter: Parameter | None = None
    is_whole: bool = False
    """True for a float that was converted from an integer."""
    items: tuple["Value", ...] | None = None
    """The fields of a row, or the elements of an array, if the statement spells them out."""
    names: tuple[str, ...] = ()
    """The names of a row's fields, if it is a table's."""
    star: exp.Expr | None = None
    """The `*` that stands for it in a select list."""
    slot: Slot | None = None
    """Where it stands in the statement's tree. A conversion keeps this, so that `place` can put it there."""

    def known_text(self) -> str | None:
        """Returns the text of a constant or of a parameter. Asking for a parameter's ties the translation to it."""
        if self.parameter and self.type in (UNKNOWN, TEXT):
            return self.parameter.surroundings.parameter_text(self.parameter.number)
        return self.text

    def place(self) -> None:
        if self.slot:
            put(self.node, *self.slot)


@dataclass(frozen=True)
class Call:
    """A call whose arguments have been converted to the types of one signature."""

    name: str
    arguments: Sequence[Value]
    aggregate: Callable[[str, Sequence[Value]], exp.Expr]
    """Fills a template of an aggregate, and gives it this call's DISTINCT, ORDER BY, FILTER and OVER."""
    is_descending: bool = False
    """True for `WITHIN GROUP (ORDER BY … DESC)`."""


Builder = Callable[[Call], Value | None]
"""Translates a call for which no template is enough. None leaves the call as it was written."""


def fill(text: str, result: Type, *values: Value) -> Value:
    """Fills a template, so that each value is computed once however often the template names it."""
    text = _ERROR.sub(rf"CASE WHEN CAST('{FAILURE_MARK}' || \1 AS BOOLEAN) THEN NULL END", text)
    uses = Counter(int(number) - 1 for number in PLACEHOLDER.findall(text))
    has_lambda = "lambda " in text  # DuckDB takes no subquery or aggregate inside one.
    if any((count > 1 or has_lambda) and not _is_simple(values[at], has_lambda) for at, count in uses.items()):
        # The parameters are named `v$i`, `v$ii`…, since a digit after the sign would be taken for a placeholder.
        passed = {f"${at + 1}": f'"v${"i" * (at + 1)}"' for at in uses if not _is_simple(values[at], in_lambda=True)}
        body = PLACEHOLDER.sub(lambda match: passed.get(match[0], match[0]), text)
        text = f"invoke(lambda {', '.join(passed.values())}: {body}, {', '.join(passed)})"
    return Value(template(text, *(value.node for value in values)), result)


def place_all(values: Sequence[Value]) -> None:
    for value in values:
        value.place()


def written_as(value: Value, setting: str) -> Value:
    """Notes that the value is right only while a setting, such as IntervalStyle, has its default."""
    value.node.meta[SETTINGS] = (*value.node.meta.get(SETTINGS, ()), setting)
    return value


def constant(sql: str, result: Type, text: str | None = None) -> Value:
    return Value(template(sql), result, text)


def string(text: str) -> Value:
    return constant(quote_literal(text), TEXT, text)


def null(kind: Type) -> Value:
    return replace(constant(f"CAST(NULL AS {kind.sql})", kind), is_null=True)


def listed(count: int, first: int = 1) -> str:
    """Returns `$1, $2, …` for a template with any number of values."""
    return ", ".join(f"${number}" for number in range(first, first + count))


def _is_simple(value: Value, in_lambda: bool) -> bool:
    node = without_parentheses(value.node)
    is_constant = value.text is not None or value.is_null or (isinstance(node, Template) and not node.expressions)
    return is_constant or (not in_lambda and isinstance(node, exp.Column | exp.Placeholder))
