"""Answers those of a policy's conditions that the reader's identity decides alone, by having DuckDB work them out."""

import copy
import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from catalog.errors import StatementError
from policy.enforce import functions
from policy.enforce.identity import Identity, role_test
from policy.lint.role_folding import TEST
from policy.secure_views.dependencies import Dependencies, find_dependencies
from policy.secure_views.failing_constants import Evaluator
from policy.sql.definitions import Definitions, key_of
from policy.sql.duckdb_trees import (
    Node,
    called_name,
    expression,
    is_a,
    kind,
    map_children,
    path_of,
    render_expression,
    shape,
    walk,
)
from policy.sql.quoting import fold, quote_literal

_NAMES = ("current_user", "session_user", "user")
_STABLE = (functions.IDENTITY | functions.SCALAR | {"unnest"}) - functions.CLOCK
# Each identity function, as an expression over the one row that `_row_of` makes.
_TEMPLATES = {
    **dict.fromkeys(_NAMES, '"the reader".name'),
    "current_email": '"the reader".email',
    "session_roles": '"the reader".roles',
    "current_attribute": '"the reader".attributes[lower($1)]',
    "is_role_in_session": role_test('"the reader".roles', "$1"),
}
# This is enough for each test of a large policy and each user of a server. Past it, the answers are forgotten.
_MAX_ANSWERS = 100_000


@dataclass(frozen=True)
class _Test:
    sql: str
    asks: Dependencies


class IdentityTests:
    """Remembers each answer for all the readers who agree in what the test asks."""

    def __init__(self, evaluator: Evaluator, source: Definitions) -> None:
        self._evaluator, self._source = evaluator, source
        self._tests: dict[str, _Test] = {}
        self._answers: dict[tuple[str, Identity], bool | None] = {}

    def mark(self, query: Node) -> frozenset[str]:
        """Marks the tests in an expanded query for `role_folding.with_answers`, and returns their keys."""
        keys, keywords = set(), set(_NAMES).difference(self._names_in(query))
        for condition in (found for node in walk(query) for found in _conditions_of(node)):
            for test, is_under_not in _tests_in(condition, False, keywords):
                # A NULL acts as false, except under a NOT, where it is neither true nor false.
                template = "CAST($1 AS BOOLEAN)" if is_under_not else "coalesce(CAST($1 AS BOOLEAN), false)"
                key = test[TEST] = json.dumps([template, shape(test)])
                if key not in self._tests:
                    whole = expression(self._evaluator, template, self._on_row(copy.deepcopy(test), keywords))
                    sql = render_expression(self._evaluator, whole)
                    self._tests[key] = _Test(sql, find_dependencies([test], lambda _: ()))
                keys.add(key)
        return frozenset(keys)

    def answers(self, keys: Collection[str], identity: Identity) -> Mapping[str, bool]:
        """Leaves out each test that fails for this reader, or gives no answer."""
        return {key: answer for key in keys if (answer := self._answer(key, identity)) is not None}

    def _answer(self, key: str, identity: Identity) -> bool | None:
        test = self._tests[key]
        asked = key, test.asks.narrowed(identity)
        if asked not in self._answers:
            try:
                answer = self._evaluator.value(f"SELECT {test.sql} FROM {_row_of(asked[1])}")
            except StatementError:
                return None
            if len(self._answers) >= _MAX_ANSWERS:
                self._answers.clear()
            self._answers[asked] = answer if isinstance(answer, bool) else None
        return self._answers[asked]

    def _on_row(self, node: Node, keywords: Collection[str]) -> Node:
        map_children(node, lambda child: self._on_row(child, keywords))
        name = _keyword(node, keywords) or called_name(node)
        if name not in _TEMPLATES or len(node.get("arguments", ())) != ("$1" in _TEMPLATES[name]):
            return node
        arguments = (each["expression"] for each in node.get("arguments", ()))
        return expression(self._evaluator, _TEMPLATES[name], *arguments)

    def _names_in(self, query: Node) -> Iterator[str]:
        """Yields the names that a query defines or finds in its tables. A bare `user` means such a column first."""
        for node in walk(query):
            names = [node.get("alias", ""), *node.get("column_name_alias", ()), *node.get("aliases", ())]
            if kind(node) == "BASE_TABLE" and len(path := path_of(node)) == 3:
                relation = self._source.relations_by_key.get(key_of(*path[1:]))
                names += (path[-1], *(column.name for column in (relation.columns if relation else ())))
            yield from map(fold, names)


def _conditions_of(node: Node) -> Iterator[Node]:
    yield from (node[field] for field in ("where_clause", "when_expr") if node.get(field))
    if called_name(node) == "if" and node["arguments"]:
        yield node["arguments"][0]["expression"]


def _tests_in(condition: Node, is_under_not: bool, keywords: Collection[str]) -> Iterator[tuple[Node, bool]]:
    if _needs_no_data(condition, keywords):
        yield condition, is_under_not
    elif is_a(condition, "CONJUNCTION") or condition["type"] == "OPERATOR_NOT":
        for part in condition["children"]:
            yield from _tests_in(part, is_under_not or condition["type"] == "OPERATOR_NOT", keywords)


def _needs_no_data(condition: Node, keywords: Collection[str]) -> bool:
    nodes = list(walk(condition))
    lambdas = (node for node in nodes if node.get("syntax_type") == "LAMBDA_KEYWORD")
    defined = {fold(name) for each in lambdas for part in walk(each["lhs"]) for name in part.get("column_names", ())}
    for node in nodes:
        if is_a(node, "COLUMN_REF") and not _keyword(node, keywords) and fold(node["column_names"][0]) not in defined:
            return False
        is_unstable = called_name(node) and called_name(node) not in _STABLE
        if is_unstable or kind(node) == "BASE_TABLE" or is_a(node, "STAR", "POSITIONAL_REFERENCE", "PARAMETER"):
            return False
    return True


def _keyword(node: Node, keywords: Collection[str]) -> str | None:
    names: list[str] = node["column_names"] if is_a(node, "COLUMN_REF") else []
    return fold(names[0]) if len(names) == 1 and fold(names[0]) in keywords else None


def _row_of(identity: Identity) -> str:
    roles = ", ".join(map(quote_literal, identity.roles))
    attributes = ", ".join(f"{quote_literal(name)}: {quote_literal(value)}" for name, value in identity.attributes)
    return (
        f"(SELECT {quote_literal(identity.name)} AS name, {quote_literal(identity.email)}::VARCHAR AS email,"
        f' [{roles}]::VARCHAR[] AS roles, MAP {{{attributes}}}::MAP(VARCHAR, VARCHAR) AS attributes) AS "the reader"'
    )
