"""Writes the text of a view or a macro into the statement that names it, so that the gate reads the two as one."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from sqlglot import exp

from catalog.errors import SqlState, StatementError
from policy.rewrite.macro_bodies import parse_part, read_body
from policy.rewrite.pushdown import Span
from policy.rewrite.references import Call, References, TableName
from policy.sql.definitions import Column
from policy.sql.quoting import fold, quote_identifier
from policy.sql.tokenizer import StatementText, TokenKind
from policy.statements.token_reader import TokenReader

# This is the default limit on the SQL of one message. A few views that each name the one before twice would pass any.
_MAX_CHARS = 8 * 1024 * 1024
# sqlglot finds no column in `s.upper()`, nor in `f(s -> 'key')`, which it takes for a lambda.
_MAY_NAME_COLUMNS = (exp.Column, exp.Dot, exp.Lambda, exp.PositionalColumn)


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
    message = "the statement is too long with its views and macros written out"
    return StatementError(SqlState.PROGRAM_LIMIT_EXCEEDED, message)


def inline_view(text: StatementText, name: TableName, body: str) -> tuple[Span, str]:
    before = text.tokens[_index_at(text, name.span[0]) - 1]
    if before.kind is TokenKind.WORD and before.value.upper() == "TABLE":
        return (before.start + text.offset, name.span[1]), f"SELECT * FROM ({body}\n)"
    return name.span, f"({body}\n)" + f" AS {quote_identifier(name.path[-1])}" * name.takes_alias


def aliases_for(query: References, names: Sequence[str], written_out: References | None = None) -> dict[Span, str]:
    """Returns the edits that fix the columns' `names`. DuckDB makes one up from an item's text, which edits change.

    Names are matched from both ends, up to an item that can give several columns. A temporary macro can be one, which
    shows only once it is `written_out`.
    """
    items, edits = (written_out or query).select_items, dict[Span, str]()
    is_one_each = len(items) == len(names) and not any(item.is_star for item in items)
    for step in (1, -1):
        for own, item, name in zip(query.select_items[::step], items[::step], names[::step], strict=False):
            if not is_one_each and (item.is_star or item.unnests):
                break
            if own.alias_at is not None and not name.isidentifier():
                edits.setdefault((own.alias_at, own.alias_at), f" AS {quote_identifier(name)}")
    return edits


def renamed_sql(sql: str, columns: Sequence[Column], wanted: Sequence[Column]) -> str:
    """Columns are renamed by name, since a new policy can move them."""
    pairs = [(old.name, new.name) for old, new in zip(columns, wanted, strict=False) if old.name != new.name]
    renames = ", ".join(f"{quote_identifier(old)} AS {quote_identifier(new)}" for old, new in pairs)
    return f"SELECT * RENAME ({renames}) FROM ({sql}\n) AS given" if renames else sql


def inline_macro(text: StatementText, call: Call, parameters: Sequence[str], body: str) -> tuple[Span, str]:
    """`body` is a query for a table macro, and an expression for any other."""
    reader = TokenReader(replace(text, tokens=text.tokens[_index_at(text, call.span[1]) :]))
    values, read = _arguments(reader, call, parameters), read_body(body, parameters, call.is_table)
    if read.has_scope and any(parse_part(f"SELECT {value}").find(*_MAY_NAME_COLUMNS) for value in values.values()):
        # The body's own tables or variables could capture the column's name.
        message = f'temporary macro "{call.path[-1]}" has a query or a lambda, so its arguments cannot name columns'
        raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, message)
    sql = with_replaced(body, {span: f"({values[name]})" for span, name in read.uses.items()})
    # In ORDER BY and GROUP BY, a bare number would be a position, and a bare name an alias.
    return (call.span[0], text.offset + reader.position - 1), f"{' COALESCE' * read.is_bare}({sql}\n) "


def _arguments(reader: TokenReader, call: Call, parameters: Sequence[str]) -> dict[str, str]:
    def argument() -> tuple[str | None, str]:
        name = None
        if reader.at_name() and (reader.at(":", "=", ahead=1) or reader.at("=", ">", ahead=1)):
            name = fold(reader.name("a parameter"))
            reader.choose(": =", "= >")
        return name, reader.until("an argument", ",", ")").text

    given, names = () if reader.accept("(", ")") else reader.bracketed_list(argument), [*map(fold, parameters)]
    by_position = [value for _, value in takewhile(lambda each: each[0] is None, given)]
    values = dict(zip(names, by_position, strict=False)) | {name: value for name, value in given if name}
    if len(given) != len(names) or values.keys() != set(names):
        message = f"macro {call.path[-1]}({', '.join(parameters)}) takes one argument for each parameter"
        raise StatementError(SqlState.UNDEFINED_FUNCTION, message)
    return values


def _index_at(text: StatementText, position: int) -> int:
    return bisect_left(text.tokens, position - text.offset, key=lambda token: token.start)
