"""Keeps a macro's arguments from being captured.

DuckDB pastes an argument into the macro's subquery, where the subquery's own columns capture it: `may_see(region)`
would become `… FROM access WHERE region = region`, and share every row.
"""

from collections.abc import Container, Iterator

from policy.enforce import functions
from policy.secure_views.body_rules import BrokenRuleError
from policy.secure_views.filtered_columns import walk_own
from policy.sql.definitions import Macro
from policy.sql.duckdb_trees import (
    GENERATED_PREFIX,
    Node,
    Parser,
    called_name,
    expression,
    is_a,
    subquery,
    walk,
)
from policy.sql.quoting import fold, quote_identifier

_ARGUMENTS = f"{GENERATED_PREFIX}arguments"


def captures_arguments(macro: Macro, query: Node) -> bool:
    """Whether a subquery mentions a parameter. The left side of IN is not in its subquery."""
    parameters = {fold(parameter.name) for parameter in macro.parameters}
    inside = (part for node in walk(query) if is_a(node, "SUBQUERY") for part in walk(node["subquery"]))
    return any(is_a(part, "COLUMN_REF") and parameters & set(map(fold, part["column_names"])) for part in inside)


def computed_parameters(macro: Macro, call: Node) -> frozenset[str]:
    """Returns the parameters to which the call gives something other than a literal."""
    by_position = dict(enumerate(parameter.name for parameter in macro.parameters))
    return frozenset(
        fold(argument["name"] or by_position.get(position, ""))
        for position, argument in enumerate(call["arguments"])
        if not is_a(argument["expression"], "CONSTANT")
    )


def spans_rows(node: Node, spanning_macros: Container[str]) -> bool:
    """Whether it aggregates, windows or multiplies the rows of the query that it stands in."""
    return any(_spanning_calls(node, spanning_macros))


def by_value(parser: Parser, call: Node, macro_name: str, spanning_macros: Container[str]) -> Node:
    """Wraps the call in a one-row subquery that holds its arguments, and refuses what would change meaning there."""
    if all(is_a(argument["expression"], "CONSTANT") for argument in call["arguments"]):
        return call
    if not all(map(_stays_with_outer_query, _spanning_calls(call, spanning_macros))):
        what = f"an aggregate, a window or unnest in the macro {macro_name}() or in its arguments"
        raise BrokenRuleError(what, "the macro passes a parameter to a subquery; compute that value in an inner query")
    values: Node = parser.parse("SELECT 1") | {"select_list": []}
    for number, argument in enumerate(call["arguments"]):
        if not is_a(value := argument["expression"], "CONSTANT"):
            named = (part["column_names"] for part in walk_own(value) if is_a(part, "COLUMN_REF"))
            if ["user"] in (list(map(fold, names)) for names in named):
                what = f"a bare user as an argument of the macro {macro_name}()"
                raise BrokenRuleError(what, "write table.user for a column, or current_user for the reader")
            name = f"{GENERATED_PREFIX}argument{number}"
            values["select_list"].append(value | {"alias": name})
            argument["expression"] = expression(parser, quote_identifier(name)) | {"alias": value["alias"]}
    wrapper = expression(parser, "(SELECT $1 FROM t)", call)
    wrapper["subquery"]["node"]["from_table"] = subquery(parser, values, _ARGUMENTS)
    return wrapper


def values_given(node: Node) -> list[Node]:
    """Returns the arguments in a subquery that `by_value` made, and nothing for any other subquery."""
    source = node["subquery"]["node"].get("from_table", {})
    return list(source["subquery"]["node"]["select_list"]) if source.get("alias") == _ARGUMENTS else []


def _spanning_calls(node: Node, spanning_macros: Container[str]) -> Iterator[Node]:
    for part in walk_own(node):
        name = called_name(part) or ""
        if is_a(part, "WINDOW") or name in functions.AGGREGATE | functions.ROW_MULTIPLYING or name in spanning_macros:
            yield part


def _stays_with_outer_query(call: Node) -> bool:
    """An aggregate belongs to the query whose columns it reads, so `max(x)` does and `count(*)` does not."""
    is_aggregate = is_a(call, "FUNCTION") and called_name(call) in functions.AGGREGATE
    return is_aggregate and any(is_a(part, "COLUMN_REF") for part in walk_own(call))
