"""Simplifies an expanded query for a reader whose roles or whole identity are known. The result is never run."""

import copy
from collections.abc import Callable, Collection, Mapping

from catalog.names import lower_case
from policy.sql.duckdb_trees import Node, called_name, is_a, map_children, texts_in

TEST = "known_test"
"""Under this key, a condition that the reader's identity decides has the key of its answer."""

_TRUTHS = {"t": True, "true": True, "f": False, "false": False}


def for_roles(query: Node, roles: Collection[str]) -> Node:
    """Returns a copy without the branches and the filters that these roles decide. `truth_of` reads what is left."""
    return _folded(query, lambda node: _by_roles(node, roles))


def with_answers(query: Node, answers: Mapping[str, bool]) -> Node:
    """Does the same with the answers to the tests that `IdentityTests` has marked in the query."""
    return _folded(query, lambda node: answers.get(node.get(TEST, "")))


def truth_of(node: Node) -> bool | None:
    """Returns None unless the node is the constant true or false."""
    return (
        _TRUTHS.get(str(node["literal"].get("text")).lower()) if is_a(node, "CONSTANT") and _is_boolean(node) else None
    )


def _is_boolean(constant: Node) -> bool:
    return bool(constant["literal"]["kind"] == "BOOLEAN")


def _constant(truth: bool) -> Node:
    return {"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": {"kind": "BOOLEAN", "text": str(truth)}}


def _folded(query: Node, decide: Callable[[Node], bool | None]) -> Node:
    def fold_node(node: Node) -> Node:
        map_children(node, fold_node)
        if node.get("where_clause") and truth_of(node["where_clause"]):
            node["where_clause"] = None
        if "class" not in node:
            return node
        simpler = _simplified(node) if (truth := decide(node)) is None else _constant(truth)
        return simpler | {"alias": node["alias"]} if simpler is not node else node

    return fold_node(copy.deepcopy(query))


def _by_roles(node: Node, roles: Collection[str]) -> bool | None:
    arguments = [argument["expression"] for argument in node.get("arguments", ())]
    if called_name(node) == "is_role_in_session" and (names := texts_in(arguments)) is not None:
        return any(lower_case(name) in roles for name in names)
    is_test = called_name(node) in ("list_contains", "array_contains", "list_has", "contains", "list_has_any")
    if is_test and called_name(arguments[0]) == "session_roles" and (names := texts_in(arguments[1:])) is not None:
        return any(name in roles for name in names)
    return None


def _simplified(node: Node) -> Node:
    arguments: list[Node] = [argument["expression"] for argument in node.get("arguments", ())]
    if called_name(node) == "if" and len(arguments) == 3 and (truth := truth_of(arguments[0])) is not None:
        return arguments[1 if truth else 2]
    if node["type"] == "OPERATOR_NOT" and (truth := truth_of(node["children"][0])) is not None:
        return _constant(not truth)
    if is_a(node, "CONJUNCTION"):
        decisive, truths = node["type"] == "CONJUNCTION_OR", list(map(truth_of, node["children"]))
        return _constant(decisive) if decisive in truths else node if None in truths else _constant(not decisive)
    if is_a(node, "CASE"):
        checks = node["case_checks"] = [c for c in node["case_checks"] if truth_of(c["when_expr"]) is not False]
        chosen: Node = checks[0]["then_expr"] if checks else node["else_expr"]
        return chosen if not checks or truth_of(checks[0]["when_expr"]) else node
    return node
