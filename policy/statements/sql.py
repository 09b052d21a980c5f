"""Whatever is none of our own statements."""

from dataclasses import dataclass

from policy.sql.tokenizer import StatementText
from policy.statements.reader import Reader

_QUERY_STARTS = frozenset(
    "SELECT WITH FROM VALUES TABLE ( PIVOT PIVOT_WIDER UNPIVOT PIVOT_LONGER DESCRIBE DESC SUMMARIZE SHOW".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Sql:
    statement: StatementText
    is_query: bool
    """It starts like a query. That is no proof that it only reads: `WITH d AS (DELETE …)` starts like one too."""


def starts_query(reader: Reader, ahead: int = 0) -> bool:
    return reader.keyword(ahead) in _QUERY_STARTS
