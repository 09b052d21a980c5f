"""Who may act for whom, who may set which attribute, and who may audit."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Executable, bindparam, delete, insert, select

from catalog.records import Role, User, new_id
from catalog.repository import Repository
from catalog.schema import identity_grants

Subject = User | Role | str | None
"""Whom a grant lets its holder act for, or the name of the attribute that it lets them set. AUDIT has no subject."""

_HELD = select(identity_grants).where(
    (identity_grants.c.user_id == bindparam("user_id")) | identity_grants.c.role_id.in_(bindparam("role_ids"))
)


@dataclass(frozen=True)
class IdentityGrant:
    holder_id: str
    target_id: str | None
    attribute: str | None
    is_audit: bool


class IdentityGrants(Repository):
    def all(self) -> list[IdentityGrant]:
        return self._found(select(identity_grants))

    def held_by(self, user_id: str, role_ids: Collection[str]) -> list[IdentityGrant]:
        return self._found(_HELD, user_id=user_id, role_ids=list(role_ids))

    def add(self, holder: User | Role, subject: Subject) -> bool:
        """Returns False if the grant already existed."""
        is_new = not self.remove(holder, subject)
        self._connection.execute(insert(identity_grants).values(id=new_id(), **_columns(holder, subject)))
        return is_new

    def remove(self, holder: User | Role, subject: Subject) -> bool:
        """Returns False if there was no such grant."""
        return self._connection.execute(delete(identity_grants).filter_by(**_columns(holder, subject))).rowcount > 0

    def _found(self, query: Executable, **values: object) -> list[IdentityGrant]:
        rows = self._connection.execute(query, values)
        return [
            IdentityGrant(r.user_id or r.role_id, r.on_user_id or r.on_role_id, r.attribute, r.is_audit) for r in rows
        ]


def _columns(holder: User | Role, subject: Subject) -> dict[str, object]:
    held: dict[str, object] = {"user_id" if isinstance(holder, User) else "role_id": holder.id}
    if subject is None:
        return held | {"is_audit": True}
    if isinstance(subject, str):
        return held | {"attribute": subject}
    return held | {"on_user_id" if isinstance(subject, User) else "on_role_id": subject.id}
