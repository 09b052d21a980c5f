"""What a statement that the server runs itself hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from catalog.errors import Notice
from policy.sql.definitions import Column


@dataclass(frozen=True)
class Reply:
    tag: str
    columns: Sequence[Column] | None = None
    rows: Sequence[Sequence[object]] = field(default=(), repr=False)  # They may hold a new token.
    notices: Sequence[Notice] = ()
