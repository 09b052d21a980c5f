"""Roles, and who holds them. A holder is a user or another role, and holds all that its roles hold."""

from itertools import pairwise

from sqlalchemy import CTE, ColumnElement, Table, delete, insert, select, true

from catalog.accounts.retired_names import RetiredNames
from catalog.errors import SqlState, StatementError
from catalog.names import check_name, lower_case
from catalog.records import PRESET_ROLES, Role, User, new_id, now
from catalog.repository import Repository
from catalog.schema import role_roles, roles, user_roles


class Roles(Repository):
    def get(self, role_id: str) -> Role | None:
        return next(iter(self._where(roles.c.id == role_id)), None)

    def find(self, name: str) -> Role | None:
        return next(iter(self._where(roles.c.name == lower_case(name))), None)

    def preset(self, name: str) -> Role:
        (role,) = self._where(roles.c.name == name)
        return role

    def all(self) -> list[Role]:
        return self._where(true())

    def granted_to(self, holder: User | Role) -> list[Role]:
        """Returns only the roles that were granted to the holder directly."""
        links = _links(holder)
        return self._where(roles.c.id.in_(select(links.c.role_id).where(links.c.holder_id == holder.id)))

    def names_granted_by_holder(self) -> dict[str, list[str]]:
        """Maps each holder's id to the sorted names of the roles granted to it directly."""
        names: dict[str, list[str]] = {}
        for links in (user_roles, role_roles):
            query = select(links.c.holder_id, roles.c.name).join(roles, roles.c.id == links.c.role_id)
            for holder_id, name in self._connection.execute(query):
                names.setdefault(holder_id, []).append(name)
        return {holder_id: sorted(granted) for holder_id, granted in names.items()}

    def held_by(self, holder: User | Role) -> list[Role]:
        """Returns the roles that the holder has, directly or through other roles."""
        links = _links(holder)
        held = select(links.c.role_id).where(links.c.holder_id == holder.id).cte("held", recursive=True)
        held = held.union(select(role_roles.c.role_id).join(held, role_roles.c.holder_id == held.c.role_id))
        return self._where(roles.c.id.in_(select(held.c.role_id)))

    def roles_holding(self, role: Role) -> list[Role]:
        """Returns the roles that hold this one, directly or through other roles."""
        return self._where(roles.c.id.in_(select(_holders(role).c.holder_id)))

    def user_ids_holding(self, role: Role) -> frozenset[str]:
        """Returns the ids of the users who hold the role, directly or through other roles."""
        held = (user_roles.c.role_id == role.id) | user_roles.c.role_id.in_(select(_holders(role).c.holder_id))
        return frozenset(self._connection.scalars(select(user_roles.c.holder_id).where(held)))

    def create(self, name: str) -> Role:
        role = Role(new_id(), lower_case(name), now())
        check_name("role", role.name)
        if self.find(name):
            raise StatementError(SqlState.DUPLICATE_OBJECT, f'role "{role.name}" already exists')
        self._connection.execute(insert(roles).values(vars(role)))
        return role

    def drop(self, role: Role) -> None:
        """Drops the role with its memberships and its grants."""
        if role.preset:
            raise StatementError(SqlState.RESERVED_NAME, f'preset role "{role.name}" cannot be dropped')
        self._connection.execute(delete(roles).where(roles.c.id == role.id))
        RetiredNames(self._connection).add("role", role.name)

    def grant(self, role: Role, holder: User | Role) -> bool:
        """Returns False if the role was already granted to the holder directly."""
        if holder == role or holder in self.held_by(role):
            raise StatementError(
                SqlState.INVALID_GRANT_OPERATION,
                f'granting role "{role.name}" to role "{holder.name}" would make a cycle',
            )
        if role in self.granted_to(holder):
            return False
        self._connection.execute(insert(_links(holder)).values(holder_id=holder.id, role_id=role.id))
        return True

    def revoke(self, role: Role, holder: User | Role) -> bool:
        """Returns False if the role was not granted to the holder directly."""
        if isinstance(holder, Role) and (holder.name, role.name) in pairwise(PRESET_ROLES):
            raise StatementError(
                SqlState.INVALID_GRANT_OPERATION, f'preset role "{holder.name}" always holds "{role.name}"'
            )
        links = _links(holder)
        removal = delete(links).where(links.c.holder_id == holder.id, links.c.role_id == role.id)
        return self._connection.execute(removal).rowcount > 0

    def _where(self, condition: ColumnElement[bool]) -> list[Role]:
        rows = self._connection.execute(select(roles).where(condition))
        return sorted((Role(row.id, row.name, row.created_at) for row in rows), key=lambda role: role.name)


def _links(holder: User | Role) -> Table:
    return user_roles if isinstance(holder, User) else role_roles


def _holders(role: Role) -> CTE:
    holders = select(role_roles.c.holder_id).where(role_roles.c.role_id == role.id).cte("holders", recursive=True)
    return holders.union(select(role_roles.c.holder_id).join(holders, role_roles.c.role_id == holders.c.holder_id))
