"""The gate: the final check of what may run against a share.

It reads the exact text with DuckDB's own parser, and trusts nothing that the rewriter did. Every node kind, field,
function, type and relation must be on a list.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from catalog.errors import SqlState, StatementError
from policy.enforce import functions
from policy.enforce.not_found import missing_function, missing_table, missing_type
from policy.sql.duckdb_trees import (
    Node,
    Parser,
    byte_offset,
    called_name,
    is_a,
    kind,
    names_a_cte,
    path_of,
    visit_scoped,
)
from policy.sql.quoting import fold

_COMMON_FIELDS = "type class alias query_location query_location_length"
_CALL_FIELDS = "function_name schema catalog qualified_name arguments distinct is_legacy_function_call"
_ORDER_FIELDS = "null_order expression"

_FIELDS: Mapping[str | None, frozenset[str]] = {
    node_kind: frozenset(f"{_COMMON_FIELDS} {fields}".split())
    for node_kind, fields in {
        "SELECT_NODE": "modifiers cte_map select_list from_table where_clause group_expressions group_sets"
        " aggregate_handling having sample qualify",
        "SET_OPERATION_NODE": "modifiers cte_map setop_type setop_all left right children",
        "RECURSIVE_CTE_NODE": "modifiers cte_map cte_name union_all left right aliases key_targets",
        "ORDER_MODIFIER": "orders",
        "DISTINCT_MODIFIER": "distinct_on_targets",
        "LIMIT_MODIFIER": "limit offset limit_type",
        "ORDER_DEFAULT": _ORDER_FIELDS,
        "ASCENDING": _ORDER_FIELDS,
        "DESCENDING": _ORDER_FIELDS,
        "EMPTY": "sample",
        "BASE_TABLE": "sample catalog_name schema_name table_name qualified_name column_name_alias",
        "SUBQUERY": "sample subquery column_name_alias",
        "TABLE_FUNCTION": "sample function column_name_alias with_ordinality",
        "EXPRESSION_LIST": "sample expected_names values",
        "JOIN": "sample left right condition join_type ref_type using_columns is_implicit ranking_expression"
        " nearest_count nearest_order_type nearest_approx",
        "PIVOT": "sample source aggregates unpivot_names pivots groups column_name_alias include_nulls",
        "SHOW_REF": "sample query show_type qualified_name",
        "BETWEEN expression": "input lower upper",
        "CASE expression": "case_checks else_expr",
        "CAST expression": "child try_cast type_expr",
        "COLLATE expression": "child collation",
        "COLUMN_REF expression": "column_names",
        "COMPARISON expression": "left right",
        "CONJUNCTION expression": "children",
        "CONSTANT expression": "literal",
        "FUNCTION expression": f"{_CALL_FIELDS} filter order_bys is_operator",
        "LAMBDA expression": "lhs expr syntax_type",
        "OPERATOR expression": "children",
        "PARAMETER expression": "identifier",
        "POSITIONAL_REFERENCE expression": "index",
        "STAR expression": "relation_name exclude_list qualified_exclude_list replace_list rename_list columns expr",
        "SUBQUERY expression": "subquery_type subquery child comparison_type",
        "TYPE expression": "catalog schema type_name qualified_name children",
        "WINDOW expression": f"{_CALL_FIELDS} partitions orders start end start_expr end_expr offset_expr default_expr"
        " ignore_nulls has_ignore_nulls filter_expr exclude_clause arg_orders",
        # These parts have no kind of their own: names, arguments, CTEs, samples, pivots and literals.
        None: "path name expression map key value aliases key_targets materialized payload_aggregates query_node node"
        " named_param_map when_expr then_expr kind text catalog schema table column is_percentage method repeatable"
        " sample_rate sample_size seed is_null id entries pivot_enum pivot_expressions unpivot_names star_expr values",
    }.items()
}

_WRITES = ("INSERT_QUERY_NODE", "UPDATE_QUERY_NODE", "DELETE_QUERY_NODE", "MERGE_QUERY_NODE")


@dataclass(frozen=True)
class Admitted:
    """What a query may name besides the built-ins. Every name is folded."""

    has_relation: Callable[[tuple[str, ...]], bool]
    """Tells whether a (catalog, schema, name) path may be read."""
    has_generated: Callable[[str], bool]
    """Tells whether a name is that of a macro, or of a pivot's list of values, that the server generated."""
    suggested_macros: Iterable[str] = ()


def check_sql(sql: str, parser: Parser, admitted: Admitted) -> Node:
    """Returns the query's tree if the gate admits it. Otherwise raises StatementError with a position in `sql`."""
    tree = parser.parse(sql)
    _Gate(sql, parser, admitted).check(tree, frozenset())
    return tree


def free_literals(nodes: Sequence[Node]) -> set[tuple[int, int]]:
    """Returns the byte spans of the literals whose values the gate did not look at, given all the nodes of a tree."""
    if any(called_name(node) in functions.TYPED_BY_STRING for node in nodes):
        return set()
    constants = (node for node in nodes if is_a(node, "CONSTANT"))
    return {(node["query_location"], node["query_location"] + node["query_location_length"]) for node in constants}


@dataclass(frozen=True)
class _Gate:
    sql: str
    parser: Parser
    admitted: Admitted

    def check(self, node: Node, ctes: frozenset[str], is_table_function: bool = False) -> Node:
        try:
            self._check_node(node, ctes, is_table_function)
        except StatementError as error:
            if (offset := byte_offset(node)) is not None:
                error.position = len(self.sql.encode()[:offset].decode(errors="ignore")) + 1
            raise
        call = node["function"] if kind(node) == "TABLE_FUNCTION" else None
        return visit_scoped(node, ctes, lambda child, scope: self.check(child, scope, child is call))

    def _check_node(self, node: Node, ctes: frozenset[str], is_table_function: bool) -> None:
        node_kind = kind(node)
        if node_kind in _WRITES:
            raise StatementError(SqlState.READ_ONLY_SQL_TRANSACTION, "cannot write: this query is read-only")
        if node_kind not in _FIELDS:
            raise _unsupported(str(node_kind))
        for field in sorted(node.keys() - _FIELDS[node_kind]):
            if node[field] not in (None, False, "", []):
                raise _unsupported(field)
        if node_kind == "BASE_TABLE":
            self._check_relation(path_of(node), ctes)
        elif is_table_function or is_a(node, "FUNCTION", "WINDOW"):
            self._check_call(node, is_table_function)
        elif is_a(node, "TYPE"):
            _check_type(node)
        elif node_kind == "SHOW_REF" and (node["query"] is None or node["show_type"] not in ("DESCRIBE", "SUMMARY")):
            raise _unsupported("this form of SHOW")
        elif node.get("pivot_enum") and not self.admitted.has_generated(fold(node["pivot_enum"])):
            raise missing_type(node["pivot_enum"])

    def _check_relation(self, written: tuple[str, ...], ctes: frozenset[str]) -> None:
        path = tuple(map(fold, written))
        if not (names_a_cte(path, ctes) or (len(path) == 3 and self.admitted.has_relation(path))):
            raise missing_table(written)

    def _check_call(self, call: Node, is_table: bool) -> None:
        if not is_a(call, "FUNCTION", "WINDOW"):
            raise _unsupported("this table function")
        # A qualifier is never admitted: `x.f()` is a method call only while no catalog or schema is named x.
        written = ".".join(path_of(call))
        name = fold(written)
        allowed = functions.TABLE if is_table else functions.ALLOWED
        if name in functions.TYPED_BY_STRING and not is_table:
            self._check_structure(call)
        if name in allowed or (len(path_of(call)) == 1 and self.admitted.has_generated(name)):
            return
        if name in functions.REFUSED_TABLE if is_table else functions.is_refused(name):
            raise StatementError(SqlState.INSUFFICIENT_PRIVILEGE, f"permission denied for function {name}")
        raise missing_function(written, is_table, (*allowed, *self.admitted.suggested_macros))

    def _check_structure(self, call: Node) -> None:
        arguments = call["arguments"]
        if len(arguments) != 2 or any(argument["name"] for argument in arguments):
            raise _unsupported(f"this form of {call['function_name']}")
        structure = arguments[1]["expression"]
        if not is_a(structure, "CONSTANT"):
            raise _unsupported(f"{call['function_name']} with a structure that is not a string literal")
        try:
            # Objects are read as pairs, since a dictionary would drop a repeated key that DuckDB still reads.
            pending = [json.loads(structure["literal"].get("text", ""), object_pairs_hook=lambda p: [v for _, v in p])]
        except ValueError:
            raise StatementError(SqlState.INVALID_TEXT_REPRESENTATION, "the structure is not valid JSON") from None
        while pending:
            part = pending.pop()
            if isinstance(part, list):
                pending.extend(part)
            elif isinstance(part, str):
                self._check_type_text(part)

    def _check_type_text(self, text: str) -> None:
        sql = f"SELECT CAST(NULL AS {text}\n)"
        try:
            query = check_sql(sql, self.parser, Admitted(lambda _: False, lambda _: False))
        except StatementError:
            raise missing_type(text) from None
        if len(query.get("select_list", ())) != 1 or not is_a(query["select_list"][0], "CAST"):
            raise missing_type(text)


def _check_type(node: Node) -> None:
    name = ".".join(path_of(node))
    # A geometry's parameter is a coordinate system, which DuckDB looks up in the catalogs.
    if fold(name) not in functions.TYPES or (fold(name) == "geometry" and node["children"]):
        raise missing_type(path_of(node)[-1])


def _unsupported(what: str) -> StatementError:
    return StatementError(SqlState.FEATURE_NOT_SUPPORTED, f"{what} is not supported in a query on a share")
