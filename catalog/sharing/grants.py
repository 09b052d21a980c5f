"""Who has been granted READ on which share."""

from collections.abc import Callable, Collection, Mapping

from sqlalchemy import ColumnElement, Executable, Table, bindparam, delete, insert, select

from catalog.names import name_key
from catalog.records import Grant, GranteeType, Role, User, now
from catalog.repository import Repository
from catalog.schema import role_grants, roles, shares, user_grants, users

_KINDS: tuple[tuple[GranteeType, Table, Table], ...] = (("role", role_grants, roles), ("user", user_grants, users))


def _queries(condition: Callable[[Table], ColumnElement[bool]]) -> Mapping[GranteeType, Executable]:
    return {
        kind: select(grants, grantees.c.name).join(grantees).where(condition(grants))
        for kind, grants, grantees in _KINDS
    }


_OF_SHARE = _queries(lambda grants: grants.c.share_id == bindparam("share_id"))
_OF_OWNER = _queries(
    lambda grants: grants.c.share_id.in_(select(shares.c.id).where(shares.c.owner_id == bindparam("owner_id")))
)
_HELD = _queries(lambda grants: grants.c.grantee_id.in_(bindparam("user_ids" if grants is user_grants else "role_ids")))


class Grants(Repository):
    def of_share(self, share_id: str) -> list[Grant]:
        return self._found(_OF_SHARE, share_id=share_id)

    def of_owner(self, owner_id: str) -> list[Grant]:
        """Returns the grants on all of one owner's shares."""
        return self._found(_OF_OWNER, owner_id=owner_id)

    def held_by(self, user_id: str, role_ids: Collection[str]) -> list[Grant]:
        """Returns the grants, on any share, to the user or to one of the roles."""
        return self._found(_HELD, user_ids=[user_id], role_ids=list(role_ids))

    def has(self, share_id: str, grantee: User | Role) -> bool:
        return self._rows(_table(grantee), share_id=share_id, grantee_id=grantee.id).first() is not None

    def add(self, share_id: str, grantee: User | Role) -> bool:
        """Returns False if the grant already existed."""
        if self.has(share_id, grantee):
            return False
        grants = _table(grantee)
        self.noted.subjects.add((share_id, "grant", grantee.id))
        self._connection.execute(insert(grants).values(share_id=share_id, grantee_id=grantee.id, granted_at=now()))
        return True

    def remove(self, share_id: str, grantee: User | Role) -> bool:
        """Returns False if there was no such grant."""
        grants = _table(grantee)
        self.noted.subjects.add((share_id, "grant", grantee.id))
        removal = delete(grants).where(grants.c.share_id == share_id, grants.c.grantee_id == grantee.id)
        return self._connection.execute(removal).rowcount > 0

    def _found(self, queries: Mapping[GranteeType, Executable], **values: object) -> list[Grant]:
        found = [
            Grant(row.share_id, kind, row.grantee_id, row.name, row.granted_at)
            for kind, query in queries.items()
            for row in self._connection.execute(query, values)
        ]
        return sorted(found, key=lambda grant: (name_key(grant.grantee_name), grant.grantee_type, grant.granted_at))


def _table(grantee: User | Role) -> Table:
    return user_grants if isinstance(grantee, User) else role_grants
