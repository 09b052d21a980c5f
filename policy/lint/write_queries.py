"""Turns a statement that writes or exports into a query that reads the same columns. The result is never run."""

from collections.abc import Iterator

from policy.sql.duckdb_trees import Node, Parser, children, kind, map_children, subquery, table
from policy.sql.tokenizer import StatementText, TokenKind, top_level

_WRITES = ("INSERT_QUERY_NODE", "UPDATE_QUERY_NODE", "DELETE_QUERY_NODE")
_TABLE_KINDS = ("BASE_TABLE", "EXPRESSION_LIST", "JOIN", "PIVOT", "SUBQUERY", "TABLE_FUNCTION")


def query_reading(text: StatementText, parser: Parser) -> Node:
    """Raises StatementError for a statement that has no such query."""

    def without_writes(node: Node) -> Node:
        map_children(node, without_writes)
        return _as_select(node, parser) if kind(node) in _WRITES else node

    query = without_writes(parser.parse(f"WITH statement AS ({_query_in(text)}\n) FROM statement"))
    inner: Node = query["cte_map"]["map"][0]["value"]["query_node"]
    return inner


def _query_in(text: StatementText) -> str:
    """DuckDB gives the tree of an INSERT, an UPDATE or a DELETE if it stands in a CTE, and never that of a MERGE."""
    tokens = text.tokens
    outer = [(index, token.value.upper()) for index, token in top_level(tokens) if token.kind is not TokenKind.STRING]

    def after(*words: str) -> str:
        index = next((index for index, word in outer[:-1] if word in words), None)
        return text.text if index is None else text.text[tokens[index].end :]

    match tokens[0].value.upper():
        case "CREATE":
            return after("AS")
        case "SET":
            return f"SELECT {after('=', 'TO')}"
        case "COPY" if end := next((index for index, word in outer if word == "TO"), None):
            copied = text.text[tokens[0].end : tokens[end].start]
            return copied if tokens[1].value == "(" else f"FROM {copied}"
    return text.text


def _as_select(write: Node, parser: Parser) -> Node:
    """Selects each of its expressions from all of its tables. `excluded` is the row that an ON CONFLICT has."""
    select: Node = parser.parse("FROM (VALUES (1)) excluded") | {"cte_map": write["cte_map"], "select_list": []}
    join = parser.parse("FROM a, b")["from_table"]
    parts = list(_parts(write))
    if isinstance(write.get("table"), str) and not write.get("table_ref"):  # An INSERT may have only a name.
        parts.append(table(parser, *filter(None, (write.get("catalog"), write.get("schema"), write["table"]))))
    for part in parts:
        if "class" in part:
            select["select_list"].append(part)
        elif kind(part) in _TABLE_KINDS:
            select["from_table"] = join | {"left": select["from_table"], "right": part}
        else:
            value = parser.parse("SELECT (FROM t)")["select_list"][0]
            value["subquery"] = subquery(parser, part, "")["subquery"]
            select["select_list"].append(value)
    return select


def _parts(node: Node) -> Iterator[Node]:
    """Yields the outermost expressions, tables and queries."""
    for child in children(node):
        if "class" in child or kind(child) in _TABLE_KINDS or "cte_map" in child:
            yield child
        elif child is not node.get("cte_map"):
            yield from _parts(child)
