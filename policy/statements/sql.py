"""Any statement that is not one of our own, and so is left to DuckDB."""

from dataclasses import dataclass

from policy.sql.tokenizer import StatementText
from policy.statements.token_reader import TokenReader

_QUERY_STARTS = frozenset(
    "SELECT WITH FROM VALUES TABLE ( PIVOT PIVOT_WIDER UNPIVOT PIVOT_LONGER DESCRIBE DESC SUMMARIZE SHOW".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Sql:
    statement: StatementText
    is_query: bool  # True if the statement starts like a query. It may still write, as `WITH d AS (DELETE …)` does.


def starts_query(reader: TokenReader, ahead: int = 0) -> bool:
    return reader.keyword(ahead) in _QUERY_STARTS
