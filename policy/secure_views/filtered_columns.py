"""Finds the columns of inner queries that a filter reads.

Where such a column fails, the guards drop its row, since the NULL in its place could pass a filter such as
`IS NOT TRUE`. That is the same as a failure of the filter only if each query in between goes row by row. Anywhere else,
a dropped row could be one that denies access, or could change what a window or an aggregate gives for the others.
"""

from collections.abc import Container, Iterator
from itertools import pairwise

from policy.enforce import functions
from policy.secure_views.known_types import source_columns
from policy.sql.duckdb_trees import Node, called_name, children, is_a, walk
from policy.sql.quoting import fold

Columns = frozenset[tuple[str, str]]
"""Each column's folded qualifier, which may be empty, and its folded name."""


def read_in_select(
    select: Node, by_outer_filters: Columns, spanning_macros: Container[str]
) -> tuple[Columns, list[Node]]:
    """Returns the columns and the items whose failure drops a row of this SELECT before it is grouped or ranked."""
    wanted = {name for _, name in by_outer_filters if _is_row_by_row(select, spanning_macros)}
    found, items = set(_named_in(select["where_clause"] or {})), list[Node]()
    for item in reversed(select["select_list"]):  # An item may read the aliases before it.
        alias = fold(item["alias"])
        name = alias or (fold(item["column_names"][-1]) if is_a(item, "COLUMN_REF") else "")
        is_read = ("alias", alias) in found or (("", alias) in found and alias not in source_columns(select))
        if is_a(item, "STAR"):
            found.update(("", each) for each in wanted)
        elif is_read or name in wanted:
            found.update(_named_in(item))
            items.insert(0, item)
    return frozenset(found), items


def read_on_each_side(join: Node, above: Columns) -> tuple[Columns, Columns]:
    """Returns those of the left side and of the right. A side that can be missing, or that only matches, has none."""
    if join["ref_type"] not in ("REGULAR", "CROSS", "NATURAL"):
        return frozenset(), frozenset()
    own = {*_named_in(join["condition"] or {}), *(("", fold(name)) for name in join["using_columns"])}
    both, none = above | own, frozenset[tuple[str, str]]()
    sides = {"INNER": (both, both), "SEMI": (both, frozenset(own)), "LEFT": (above, none), "ANTI": (above, none)}
    return (sides | {"RIGHT": (none, above)}).get(join["join_type"], (none, none))


def read_from(table: Node, above: Columns) -> Columns:
    """Returns those that may be columns of one subquery or CTE."""
    alias = fold(table["alias"] or table.get("table_name", ""))
    return frozenset(("", name) for qualifier, name in above if qualifier in ("", alias))


def walk_own(node: Node) -> Iterator[Node]:
    """Yields an expression's parts, without going into its subqueries."""
    yield node
    for child in children(node):
        if not (is_a(node, "SUBQUERY") and child is node["subquery"]):
            yield from walk_own(child)


def _named_in(node: Node) -> Iterator[tuple[str, str]]:
    """A bare name inside a subquery is taken to be that subquery's own."""
    own = set(map(id, walk_own(node)))
    for part in walk(node):
        names = [fold(name) for name in part["column_names"]] if is_a(part, "COLUMN_REF") else []
        if names and id(part) in own:
            yield "", names[0]
        yield from pairwise(names)


def _is_row_by_row(select: Node, spanning_macros: Container[str]) -> bool:
    parts = (part for item in (*select["select_list"], *select["modifiers"]) for part in walk_own(item))
    if select["qualify"] or select["having"] or select["group_expressions"]:
        return False
    return not any(
        is_a(part, "WINDOW")
        or called_name(part) in functions.AGGREGATE
        or (called_name(part) or "") in spanning_macros
        or part.get("distinct_on_targets")
        for part in parts
    )
