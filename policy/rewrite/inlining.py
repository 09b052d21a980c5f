"""Writes the text of a view or a macro into the statement that names it, so that the gate reads the two as one."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from catalog.errors import SqlState, StatementError
from policy.rewrite import sqlglot_parser
from policy.rewrite.pushdown import Span
from policy.rewrite.references import Call, TableName, find_references
from policy.sql.quoting import fold, quote_identifier
from policy.sql.tokenizer import StatementText, TokenKind
from policy.statements.token_reader import TokenReader

# This is the default limit on the SQL of one message. A few views that each name the one before twice would pass any.
_MAX_CHARS = 8 * 1024 * 1024
_BINDING = (exp.Lambda, exp.Comprehension)


def with_replaced(sql: str, texts: Mapping[Span, str]) -> str:
    """A span that lies inside another is left out."""
    if len(sql) + sum(map(len, texts.values())) > _MAX_CHARS:
        raise too_long()
    parts, at = [], 0
    for (start, end), text in sorted(texts.items()):
        if start >= at:
            parts += [sql[at:start], text]
            at = end
    return "".join([*parts, sql[at:]])


def too_long() -> StatementError:
    message = "the statement is too long with its temporary views and macros written out"
    return StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message)


def inline_view(text: StatementText, name: TableName, body: str) -> tuple[Span, str]:
    before = text.tokens[_index_at(text, name.span[0]) - 1]
    if before.kind is TokenKind.WORD and before.value.upper() == "TABLE":
        return (before.start + text.offset, name.span[1]), f"SELECT * FROM ({body}\n)"
    return name.span, f"({body}\n)" + f" AS {quote_identifier(name.path[-1])}" * name.takes_alias


def inline_macro(text: StatementText, call: Call, parameters: Sequence[str], body: str) -> tuple[Span, str]:
    """`body` is a query for a table macro, and an expression for any other."""
    reader = TokenReader(replace(text, tokens=text.tokens[_index_at(text, call.span[1]) :]))
    is_empty = reader.accept("(", ")")
    arguments = () if is_empty else reader.bracketed_list(lambda: reader.until("an argument", ",", ")").text)
    if len(arguments) != len(parameters):
        message = f"macro {call.path[-1]}({', '.join(parameters)}) is called with {len(arguments)} arguments"
        raise StatementError(SqlState.UNDEFINED_FUNCTION, message)
    prefix = "" if call.is_table else "SELECT "
    tree, values = _parse(prefix + body), dict(zip(map(fold, parameters), arguments, strict=True))
    has_scope = call.is_table or any(node is not tree for node in tree.find_all(exp.Query, *_BINDING))
    if has_scope and any(_parse(f"SELECT {argument}").find(exp.Column) for argument in arguments):
        # The body's own tables or variables could capture the column's name.
        message = f'temporary macro "{call.path[-1]}" has a query or a lambda, so its arguments cannot name columns'
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
    uses = (column.parts[0] for column in tree.find_all(exp.Column))
    texts = {
        (use.meta["start"] - len(prefix), use.meta["end"] + 1 - len(prefix)): f"({values[fold(use.name)]})"
        for use in uses
        if fold(use.name) in values and "start" in use.meta
    }
    return (call.span[0], text.offset + reader.position - 1), f"({with_replaced(body, texts)}\n) "


def _index_at(text: StatementText, position: int) -> int:
    return bisect_left(text.tokens, position - text.offset, key=lambda token: token.start)


def _parse(sql: str) -> exp.Expr:
    if (problem := find_references(sql).problem) is not None:
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, f"a temporary macro cannot be called so: {problem}")
    tree = sqlglot_parser.parse(sql, sqlglot_parser.tokenize(sql))[0]
    assert tree
    return tree
