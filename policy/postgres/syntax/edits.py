"""Writes a changed tree as edits to the text that it was read from.

Each node remembers its place in that text and what it held. A node that still holds the same gets its own text back,
with that of its changed parts put in. So whatever no rule replaced runs exactly as it was written, even if sqlglot
would have written it otherwise, or has dropped it from the tree. Only new nodes go through sqlglot's generator.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ErrorLevel, UnsupportedError
from sqlglot.generators.duckdb import DuckDBGenerator

from policy.postgres.trees import PLACEHOLDER, SPAN, SUFFIX, WRITTEN, Template

JOIN_END = "join_end"
_ORIGIN = "origin"
# A rule may change these in place. They hold only names and parts that have text of their own, so nothing is lost when
# the generator writes them. Any other node that is changed in place stops the translation.
_REWRITABLE = (exp.Anonymous, exp.Column, exp.Identifier, exp.Lateral, exp.Table)
_SELF_CONTAINED = (
    *(exp.Anonymous, exp.Array, exp.Boolean, exp.Column, exp.DataType, exp.Filter, exp.Literal, exp.Null, exp.Paren),
    *(exp.Placeholder, exp.Subquery, exp.Tuple, exp.Window, exp.WithinGroup, Template),
)
_JOINING = re.compile(r"""[\w$'"]{2}|[-+*/<>=~!@#%^&|?]{2}""")

_Edit = tuple[int, int, str]


@dataclass(frozen=True, eq=False)
class _Origin:
    sql: str
    span: tuple[int, int] | None
    parts: Mapping[str, list[Any]]
    """For each of the node's arguments, its plain values and the origins of its nodes."""

    def __deepcopy__(self, _: object) -> "_Origin":
        return self


def remember_origins(tree: exp.Expr, sql: str) -> None:
    for node in reversed(list(tree.walk())):
        meta = node.meta
        if isinstance(node, exp.Identifier) and "start" in meta:
            meta[SPAN] = (meta["start"], meta["end"] + 1)
        # In `(a JOIN b ON …)` the join is a part of `a`, which sqlglot adds once that table has its span.
        if SPAN in meta and (joins := node.args.get("joins")):
            meta[SPAN] = (meta[SPAN][0], max(meta[SPAN][1], joins[-1].meta.get(JOIN_END, 0)))
        parts = {
            key: [part.meta[_ORIGIN] if isinstance(part, exp.Expr) else part for part in values]
            for key, values in _parts(node).items()
        }
        meta[_ORIGIN] = _Origin(sql, meta.get(SPAN), parts)


def write(tree: exp.Expr) -> str:
    writer = _Writer(
        dialect=DuckDB(), comments=False, normalize_functions=False, unsupported_level=ErrorLevel.IMMEDIATE
    )
    return writer.sql(tree)


def _parts(node: exp.Expr) -> dict[str, list[Any]]:
    present = ((key, value) for key, value in node.args.items() if value is not None)
    return {key: value if isinstance(value, list) else [value] for key, value in present}


class _Writer(DuckDBGenerator):
    MULTI_ARG_DISTINCT = True

    def sql(self, expression: Any, key: str | None = None, comment: bool = True) -> str:
        if key is not None or not isinstance(expression, exp.Expr):
            return super().sql(expression, key, comment)
        if isinstance(expression, Template):
            return self._filled(expression)
        if isinstance(expression, exp.DataType) and WRITTEN in expression.meta:
            return str(expression.meta[WRITTEN])
        origin: _Origin | None = expression.meta.get(_ORIGIN)
        if origin is None or origin.span is None:
            return super().sql(expression, key, comment)
        if (edits := self._edits(expression, origin)) is not None:
            return _edited(origin.sql, origin.span, edits) + str(expression.meta.get(SUFFIX, ""))
        if not isinstance(expression, _REWRITABLE):
            raise UnsupportedError(f"A rule changed a {expression.key} in place")
        return super().sql(expression, key, comment)

    def _edits(self, node: exp.Expr, origin: _Origin) -> list[_Edit] | None:
        """Returns the edits inside the node, or None if it was changed where the text has no place of its own."""
        parts = _parts(node)
        if {key: len(each) for key, each in parts.items()} != {key: len(each) for key, each in origin.parts.items()}:
            return None
        edits: list[_Edit] = []
        for key, values in parts.items():
            for now, then in zip(values, origin.parts[key], strict=True):
                if not isinstance(then, _Origin):
                    if now != then:
                        return None
                elif then.span:
                    if (text := self.sql(now)) != then.sql[slice(*then.span)]:
                        edits.append((*then.span, text))
                elif now.meta.get(_ORIGIN) is then and (inner := self._edits(now, then)) is not None:
                    edits += inner
                else:
                    return None
        return edits

    def _filled(self, template: Template) -> str:
        nodes, text = template.expressions, str(template.this)
        texts = [self.sql(node) for node in nodes]

        def argument(match: re.Match[str]) -> str:
            at = int(match[1]) - 1
            is_first = text.endswith(("(", ", ", "["), 0, match.start())
            is_alone = is_first and text.startswith((")", ",", "]", " AS "), match.end())
            needs_none = is_alone or template.args.get("is_clause") or isinstance(nodes[at], _SELF_CONTAINED)
            return texts[at] if needs_none else f"({texts[at]})"

        return PLACEHOLDER.sub(argument, text) if nodes else text


def _edited(sql: str, span: tuple[int, int], edits: list[_Edit]) -> str:
    (at, end), pieces = span, []
    for start, stop, text in sorted(edits):
        if start < at or stop > end:
            raise UnsupportedError("Two edits overlap")
        # A blank keeps the new text from running into the word or the operator beside it.
        before = " " * bool(start > span[0] and _JOINING.fullmatch(sql[start - 1] + text[:1]))
        after = " " * bool(stop < end and _JOINING.fullmatch(text[-1:] + sql[stop]))
        pieces += [sql[at:start], before, text, after]
        at = stop
    return "".join([*pieces, sql[at:end]])
