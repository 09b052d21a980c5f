"""What the rules share for reading and changing a tree."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ClassVar, TypeVar

from sqlglot import exp

from catalog.errors import SqlState, StatementError
from policy.sql.quoting import fold

# These are keys of a node's `meta`, which holds what sqlglot's tree has no place for.
SPAN = "span"
SUFFIX = "suffix"
WRITTEN = "written"
OPERATOR = "operator"
NULLS_PLACED = "nulls_placed"
FROM_LITERAL = "from_literal"
USER_DEFINED = "user_defined"
FOR_DATE = "for_date"
SETTINGS = "settings"

PLACEHOLDER = re.compile(r"\$(\d+)")

_Node = TypeVar("_Node", bound=exp.Expr)
_copies_left = ContextVar[int]("copies_left")
_BRACKETS = re.compile(r"'[^']*'|[()]")


class Prefix(exp.Expression):
    """An operator before its operand, such as `-` or `NOT`."""


class Postfix(exp.Expression):
    """An operator after its operand, such as `IS NULL`."""


class Template(exp.Expression):
    """DuckDB's SQL, in which `$1`, `$2`… stand for other nodes. Each gets parentheses, except in a clause."""

    arg_types: ClassVar = {"this": True, "expressions": False, "is_clause": False}


@contextmanager
def limited_copying(nodes: int) -> Iterator[None]:
    token = _copies_left.set(nodes)
    try:
        yield
    finally:
        _copies_left.reset(token)


def copied(node: _Node) -> _Node:
    _copies_left.set(_copies_left.get() - sum(1 for _ in node.walk()))
    if _copies_left.get() < 0:
        message = "the statement is too complex to be given PostgreSQL's meaning"
        raise StatementError(SqlState.STATEMENT_TOO_COMPLEX, message, "Move its inner expressions to a subquery.")
    return node.copy()


def template(text: str, *nodes: exp.Expr) -> Template:
    """Returns an expression that can stand as any operand. With nodes, `text` must hold no text of a user's."""
    # A node that another template has taken must stay there too.
    own = [copied(node) if isinstance(node.parent, Template) else node for node in nodes]
    return Template(this=text if _is_operand(text) else f"({text})", expressions=own)


def clause(text: str, *nodes: exp.Expr) -> Template:
    return Template(this=text, expressions=list(nodes), is_clause=True)


def _is_operand(text: str) -> bool:
    """Returns whether the text is one word, one string, or one call, whose first bracket closes only at its end."""
    if not re.match(r"\w*\(", text):
        return re.fullmatch(r"[\w.]+|'(?:[^']|'')*'", text) is not None
    depth = 0
    for match in _BRACKETS.finditer(text):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if depth == 0:
            return match.end() == len(text)
    return False


def operator_of(node: exp.Expr | None) -> str:
    return str(node.meta.get(OPERATOR, "")) if node is not None else ""


def is_star_pattern(item: exp.Expr) -> bool:
    """Whether it picks columns as `t.* NOT LIKE 'a%'` does. In a stored view, DuckDB writes some of those as calls."""
    while isinstance(item, exp.Alias | exp.Escape | exp.Not | exp.Paren):
        item = item.this
    is_call = isinstance(item, exp.Anonymous) and re.search("like_escape|regexp_", fold(item.name))
    operands = item.expressions[:1] if is_call else [item.this] * isinstance(item, exp.Binary)
    return any(isinstance(each, exp.Star | exp.Column) and each.is_star for each in operands)


def refusal(what: str, hint: str | None = None) -> StatementError:
    return StatementError(SqlState.FEATURE_NOT_SUPPORTED, f"{what} is not supported in the postgres dialect", hint)


def replace_all(tree: exp.Expr, kind: type[_Node], change: Callable[[_Node], exp.Expr | None]) -> None:
    """Replaces each node of a kind with what `change` returns, innermost first. `None` keeps the node."""
    for node in reversed(list(tree.find_all(kind))):
        replace(node, change)


def replace(node: _Node, change: Callable[[_Node], exp.Expr | None]) -> None:
    """Unlike `Expr.replace`, this lets the new node contain the old one."""
    parent, key, index = node.parent, node.arg_key, node.index
    changed = change(node)
    if changed is not None and parent is not None and key is not None:
        put(changed, parent, key, index)


def put(node: exp.Expr, parent: exp.Expr, key: str, index: int | None) -> None:
    """Unlike `Expr.set`, this does not go over a whole list for each of its items."""
    if index is not None:
        parent.args[key][index] = node
        node.parent, node.arg_key, node.index = parent, key, index
    else:
        parent.set(key, node)


def call(name: str, *arguments: exp.Expr) -> exp.Anonymous:
    return exp.Anonymous(this=name, expressions=list(arguments))


def called_name(node: exp.Expr | None) -> str:
    """Returns the folded name of an unqualified call that is not to the user's own macro, or else an empty string."""
    if not isinstance(node, exp.Anonymous) or node.meta.get(USER_DEFINED):
        return ""
    if isinstance(node.parent, exp.Dot) and node.arg_key == "expression":
        return ""
    if isinstance(node.parent, exp.Table) and node.parent.db:
        return ""
    return fold(node.name)


def data_type(text: str) -> exp.DataType:
    written = exp.DataType(this=exp.DType.USERDEFINED, kind=text)
    written.meta[WRITTEN] = text
    return written


def cast(value: exp.Expr, type_text: str) -> exp.Cast:
    return exp.Cast(this=value, to=data_type(type_text))


def written_type(node: exp.Expr | None) -> str:
    """Returns a type, or a cast's type, as written but in lower case and without spare blanks, or an empty string."""
    if isinstance(node, exp.Cast):
        node = node.to
    if not isinstance(node, exp.DataType) or node.meta.get(USER_DEFINED):
        return ""
    text = " ".join(fold(node.meta.get(WRITTEN, "")).split())
    return re.sub(r" (?=[(\[\]),])|(?<=[(\[,]) ", "", text).replace('"', "")


def is_text_cast(node: exp.Expr | None) -> bool:
    return written_type(node).partition("(")[0] in ("text", "varchar", "character varying", "name", "bpchar")


def is_untyped(node: exp.Expr) -> bool:
    """Returns whether the value may take its type from its context, which a macro around it would hide."""
    return isinstance(without_parentheses(node), exp.Literal | exp.Null | exp.Placeholder)


def without_parentheses(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def outermost_parentheses(node: exp.Expr) -> exp.Expr:
    while isinstance(node.parent, exp.Paren):
        node = node.parent
    return node


def sources_of(column: exp.Column) -> list[exp.Expr]:
    """Returns the tables and subqueries of the column's own SELECT that its qualifier allows."""
    select = column.parent_select
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())] if select else []
    return [each.this for each in clauses if each and fold(column.table) in ("", fold(each.this.alias_or_name))]


def stores_its_sql(tree: exp.Expr) -> bool:
    if isinstance(tree, exp.Create):
        return not (tree.kind in ("TABLE", "TYPE") and tree.expression)
    return isinstance(tree, exp.Alter)
