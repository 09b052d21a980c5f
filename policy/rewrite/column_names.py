"""Names result columns as PostgreSQL does. DuckDB would use an expression's text, after the rewriter changed it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from sqlglot import exp

from policy.postgres.trees import is_star_pattern
from policy.rewrite.sqlglot_parser import ITEM_END
from policy.sql.quoting import fold

UNNAMED = "?column?"

_WRAPPERS = (
    exp.Bracket,
    exp.Collate,
    exp.Filter,
    exp.IgnoreNulls,
    exp.Paren,
    exp.RespectNulls,
    exp.Window,
    exp.WithinGroup,
)
_BY_SYNTAX: dict[type, str] = {
    exp.Array: "array",
    exp.AtTimeZone: "timezone",
    exp.Case: "case",
    exp.CurrentCatalog: "current_catalog",
    exp.CurrentDate: "current_date",
    exp.CurrentRole: "current_role",
    exp.CurrentTime: "current_time",
    exp.CurrentTimestamp: "current_timestamp",
    exp.CurrentUser: "current_user",
    exp.Exists: "exists",
    exp.Extract: "extract",
    exp.Interval: "interval",
    exp.Localtime: "localtime",
    exp.Localtimestamp: "localtimestamp",
    exp.Overlay: "overlay",
    exp.SessionUser: "session_user",
    exp.StrPosition: "position",
    exp.Substring: "substring",
    exp.Trim: "btrim",
    exp.Tuple: "row",
}


class Naming(Enum):
    """How a result column is named if the text gives no name. "Bound" is the name that DuckDB's binder gives it."""

    AS_BOUND = auto()
    BY_TYPE = auto()
    EXPANDS = auto()  # The item stands for any number of columns, each named as bound.


@dataclass(frozen=True)
class SelectItem:
    """An item of the select list that names a query's columns."""

    alias_at: int | None
    """Where an alias could be put in the text. It is None if the item has a name."""
    is_star: bool
    unnests: bool
    """Unnesting a struct gives a column for each field."""
    alias: str

    def gives_field(self, bound: str) -> bool:
        """A list's one column has the alias or the call as its name. DuckDB ignores both for a struct."""
        return self.unnests and bound != self.alias and not re.search(r"un(nest|list)\W*\(", fold(bound))


@dataclass(frozen=True)
class ColumnNames:
    items: tuple[str | Naming, ...] = (Naming.EXPANDS,)

    def apply(self, bound: Sequence[str], type_names: Sequence[str], run: Sequence[SelectItem]) -> list[str]:
        """Returns the names, matching items from both ends. Columns between two items that expand stay as bound.

        `run` has the items as DuckDB gets them, with temporary macros written out.
        """
        items, names = self.items, list(bound)
        may_have_fields = len(run) == len(items) and (Naming.EXPANDS in items or len(items) != len(bound))
        for step in (1, -1):
            for index, at in zip(range(len(bound))[::step], range(len(items))[::step], strict=False):
                if (item := items[at]) is Naming.EXPANDS or (may_have_fields and run[at].gives_field(bound[index])):
                    break
                if item is not Naming.AS_BOUND:
                    names[index] = item if isinstance(item, str) else type_names[index]
        return names


def name_columns(statement: exp.Expr) -> ColumnNames:
    statement = _naming_part(statement)
    if isinstance(statement, exp.Values):
        return ColumnNames(tuple(f"column{i + 1}" for i in range(len(statement.expressions[0].expressions))))
    selection = statement if isinstance(statement, exp.Select) else statement.args.get("returning")
    return ColumnNames(tuple(map(_item, selection.expressions))) if selection else ColumnNames()


def select_items(statement: exp.Expr) -> Iterator[SelectItem]:
    query = _naming_part(statement)
    for item in query.expressions if isinstance(query, exp.Select) else ():
        alias_at = None if item.alias or isinstance(item, exp.Column) else item.meta.get(ITEM_END)
        yield SelectItem(alias_at, _item(item) is Naming.EXPANDS, _unnests(item), item.alias)


def _unnests(item: exp.Expr) -> bool:
    return any(fold(call.name) in ("unnest", "unlist") for call in item.find_all(exp.Anonymous))


def _naming_part(statement: exp.Expr) -> exp.Expr:
    while isinstance(statement, exp.SetOperation | exp.Subquery) and not statement.args.get("by_name"):
        statement = statement.this
    return statement


def _item(item: exp.Expr) -> str | Naming:
    calls_columns = any(fold(call.name) == "columns" for call in item.find_all(exp.Anonymous))
    if item.is_star or is_star_pattern(item) or calls_columns:
        return Naming.AS_BOUND if isinstance(item, exp.Subquery) else Naming.EXPANDS
    if isinstance(item, exp.Alias | exp.PositionalColumn) or item.alias:
        return Naming.AS_BOUND
    if isinstance(item, exp.Column) and not fold(item.name).endswith(("user", "current_schema")):
        return Naming.AS_BOUND
    return _name(item)


def _name(node: exp.Expr) -> str | Naming:
    if isinstance(node, _WRAPPERS):
        return _name(node.this)
    if isinstance(node, exp.Alias | exp.Column | exp.Identifier):
        return node.alias_or_name
    if isinstance(node, exp.Anonymous):
        return fold(node.name)
    if isinstance(node, exp.Dot):
        return _name(node.expression)
    if isinstance(node, exp.Cast):
        inner = _name(node.this)
        return Naming.BY_TYPE if inner in (UNNAMED, "case") else inner
    if isinstance(node, exp.Subquery):
        query = node.unnest()
        return _name(query.selects[0]) if isinstance(query, exp.Query) and query.selects else UNNAMED
    return _BY_SYNTAX.get(type(node), UNNAMED)
