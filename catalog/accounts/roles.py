"""Roles, and who holds them. A holder is a user or another role, and holds all that its roles hold."""

from functools import cache
from itertools import pairwise

from sqlalchemy import CTE, ColumnElement, Executable, Select, Table, bindparam, delete, insert, or_, select, true

from catalog.accounts.retired_names import RetiredNames
from catalog.errors import SqlState, StatementError
from catalog.names import check_new_name, lower_case
from catalog.records import PRESET_ROLES, Role, User, new_id, now
from catalog.repository import ACCOUNTS, Repository
from catalog.schema import role_grants, role_roles, roles, shares, user_grants, user_roles, users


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
        return self._found(_held_through(_links(holder)), holder_id=holder.id)

    def roles_holding(self, role: Role) -> list[Role]:
        """Returns the roles that hold this one, directly or through other roles."""
        return self._where(roles.c.id.in_(select(_holders(role).c.holder_id)))

    def user_ids_holding(self, role: Role) -> frozenset[str]:
        """Returns the ids of the users who hold the role, directly or through other roles."""
        return frozenset(self._connection.scalars(_user_ids_holding(role)))

    def shares_readable_by_holders(self, role: Role) -> frozenset[str]:
        """Returns the ids of the shares that some user with the role may read, given the URL."""
        member_ids = select(_user_ids_holding(role).cte("members").c.holder_id)
        held = select(user_roles.c.role_id).where(user_roles.c.holder_id.in_(member_ids)).cte("held", recursive=True)
        held = held.union(select(role_roles.c.role_id).join(held, role_roles.c.holder_id == held.c.role_id))
        insiders = select(users.c.id).where(users.c.id.in_(member_ids), ~users.c.guest)
        is_readable = or_(
            (shares.c.access == "UNRESTRICTED") & member_ids.exists(),
            (shares.c.access == "ORGANIZATION") & insiders.exists(),
            shares.c.id.in_(select(user_grants.c.share_id).where(user_grants.c.grantee_id.in_(member_ids))),
            shares.c.id.in_(select(role_grants.c.share_id).where(role_grants.c.grantee_id.in_(select(held.c.role_id)))),
        )
        return frozenset(self._connection.scalars(select(shares.c.id).where(is_readable)))

    def create(self, name: str) -> Role:
        role = Role(new_id(), lower_case(name), now())
        check_new_name("role", role.name)
        if self.find(name):
            raise StatementError(SqlState.DUPLICATE_OBJECT, f'role "{role.name}" already exists')
        self._note(role)
        self._connection.execute(insert(roles).values(vars(role)))
        return role

    def drop(self, role: Role) -> None:
        """Drops the role with its memberships and its grants."""
        if role.preset:
            raise StatementError(SqlState.RESERVED_NAME, f'preset role "{role.name}" cannot be dropped')
        self._note(role)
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
        self._note(holder)
        self._connection.execute(insert(_links(holder)).values(holder_id=holder.id, role_id=role.id))
        return True

    def revoke(self, role: Role, holder: User | Role) -> bool:
        """Returns False if the role was not granted to the holder directly."""
        if isinstance(holder, Role) and (holder.name, role.name) in pairwise(PRESET_ROLES):
            raise StatementError(
                SqlState.INVALID_GRANT_OPERATION, f'preset role "{holder.name}" always holds "{role.name}"'
            )
        self._note(holder)
        links = _links(holder)
        removal = delete(links).where(links.c.holder_id == holder.id, links.c.role_id == role.id)
        return self._connection.execute(removal).rowcount > 0

    def _note(self, account: User | Role) -> None:
        self.noted.subjects.add((ACCOUNTS, "user" if isinstance(account, User) else "role", account.id))

    def _where(self, condition: ColumnElement[bool]) -> list[Role]:
        return self._found(select(roles).where(condition))

    def _found(self, query: Executable, **values: str) -> list[Role]:
        rows = self._connection.execute(query, values)
        return sorted((Role(row.id, row.name, row.created_at) for row in rows), key=lambda role: role.name)


@cache
def _held_through(links: Table) -> Executable:
    held = select(links.c.role_id).where(links.c.holder_id == bindparam("holder_id")).cte("held", recursive=True)
    held = held.union(select(role_roles.c.role_id).join(held, role_roles.c.holder_id == held.c.role_id))
    return select(roles).where(roles.c.id.in_(select(held.c.role_id)))


def _user_ids_holding(role: Role) -> Select[str]:
    held = (user_roles.c.role_id == role.id) | user_roles.c.role_id.in_(select(_holders(role).c.holder_id))
    return select(user_roles.c.holder_id).where(held)


def _links(holder: User | Role) -> Table:
    return user_roles if isinstance(holder, User) else role_roles


def _holders(role: Role) -> CTE:
    holders = select(role_roles.c.holder_id).where(role_roles.c.role_id == role.id).cte("holders", recursive=True)
    return holders.union(select(role_roles.c.holder_id).join(holders, role_roles.c.role_id == holders.c.holder_id))
