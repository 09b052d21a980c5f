"""Names and emails that someone once had. Policies compare them as text, so their next holder deserves a warning."""

from typing import Literal

from sqlalchemy import insert, select

from catalog.names import name_key
from catalog.repository import Repository
from catalog.schema import retired_names

NameKind = Literal["user", "role", "email"]


class RetiredNames(Repository):
    def contains(self, kind: NameKind, name: str) -> bool:
        query = select(retired_names).where(retired_names.c.kind == kind, retired_names.c.name_key == name_key(name))
        return self._connection.execute(query).one_or_none() is not None

    def add(self, kind: NameKind, name: str) -> None:
        if not self.contains(kind, name):
            self._connection.execute(insert(retired_names).values(kind=kind, name_key=name_key(name)))
