"""Finds where the body of a temporary macro uses its parameters.

Every token that is spelled as a parameter must be accounted for, so a form that sqlglot reads in another way than
DuckDB is refused, and never left with another meaning.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sqlglot import exp

from catalog.errors import SqlState, StatementError
from policy.rewrite import sqlglot_parser
from policy.rewrite.pushdown import Span
from policy.rewrite.references import find_references
from policy.sql.quoting import fold
from policy.sql.tokenizer import TokenKind, tokens_of

_SCOPES = (exp.Query, exp.Lambda, exp.Comprehension)
_BARE = (exp.Column, exp.Literal, exp.Neg, exp.Boolean, exp.Null, exp.Collate)
# DuckDB reads these as calls where no column has the name.
_CALLS_WITHOUT_BRACKETS = ("user", "current_user", "current_role", "current_schema", "current_catalog", "session_user")


@dataclass(frozen=True)
class Body:
    uses: Mapping[Span, str]
    """The folded name of the parameter at each place."""
    has_scope: bool
    """True if it brings tables or variables of its own."""
    is_bare: bool
    """True if it may come to no more than a name or a constant."""


def read_body(body: str, parameters: Sequence[str], is_table: bool) -> Body:
    prefix, names = "" if is_table else "SELECT ", set(map(fold, parameters))
    tree = parse_part(prefix + body)
    if not is_table and (len(tree.expressions) != 1 or sum(map(bool, tree.args.values())) != 1):
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "this cannot be a macro: it is not one expression")
    root = tree if is_table else tree.expressions[0]
    named = root.find_all(exp.Identifier, exp.Anonymous)
    nodes = {node.meta["start"] - len(prefix): node for node in named if "start" in node.meta}
    uses = dict[Span, str]()
    tokens = tokens_of(body).tokens
    after_lambda = {token.start + len(prefix) for before, token in pairwise(tokens) if fold(before.value) == "lambda"}
    for token in tokens:
        name, node = fold(token.value), nodes.get(token.start)
        if token.kind not in (TokenKind.WORD, TokenKind.QUOTED_NAME):
            continue
        if node and (_is_other_name(node) or _is_bound(node, name, after_lambda)):
            continue
        is_column = node is not None and isinstance(node.parent, exp.Column)
        if name in names and is_column:
            uses[token.start, token.end] = name
        elif name in names:
            message = f'parameter "{token.value}" of a temporary macro stands where it may mean something else'
            hint = "Rename it. Write upper(s) for s.upper(), and json_extract(s, 'key') for s -> 'key'."
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message, hint)
        elif node and is_column and not is_table and _is_free(node, tree):
            raise StatementError(SqlState.UNDEFINED_COLUMN, f'"{token.value}" is not a parameter of the macro')
    return Body(uses, is_table or root.find(*_SCOPES) is not None, not is_table and isinstance(_inner(root), _BARE))


def parse_part(sql: str) -> exp.Expr:
    if (problem := find_references(sql).problem) is not None:
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, f"a temporary macro cannot take this: {problem}")
    tree = sqlglot_parser.parse(sql, sqlglot_parser.tokenize(sql))[0]
    assert tree
    return tree


def _is_free(column: exp.Expr, tree: exp.Expr) -> bool:
    """Whether only the calling statement could give the name a meaning."""
    return column.find_ancestor(exp.Query, exp.Lambda) is tree and fold(column.name) not in _CALLS_WITHOUT_BRACKETS


def _inner(node: exp.Expr) -> exp.Expr:
    return node.unnest() if isinstance(node, exp.Paren) else node


def _is_other_name(node: exp.Expr) -> bool:
    """Whether it names a function, a field or a result column."""
    parent, key = node.parent, node.arg_key
    return (
        isinstance(node, exp.Anonymous)
        or (isinstance(parent, exp.Anonymous) and key == "this")
        or (isinstance(parent, exp.Column) and parent.parts[0] is not node)
        or (type(parent), key) in ((exp.Dot, "expression"), (exp.Alias, "alias"), (exp.PropertyEQ, "this"))
    )


def _is_bound(node: exp.Expr, name: str, after_lambda: set[int]) -> bool:
    """Whether it is a variable of the body's own. `x -> …` is left out, since it may read a key of JSON."""
    while parent := node.parent:
        variables = []
        if (
            isinstance(parent, exp.Lambda)
            and parent.expressions
            and parent.expressions[0].meta.get("start") in after_lambda
        ):
            variables = parent.expressions
        elif isinstance(parent, exp.Comprehension) and node.arg_key != "iterator":
            variables = [parent.expression, parent.args.get("position")]
        if any(each and fold(each.name) == name for each in variables):
            return True
        node = parent
    return False
