"""The limits that an admin has set on users and on roles."""

from collections.abc import Collection

from sqlalchemy import delete, insert, select

from catalog.records import Limit, Role, User
from catalog.repository import Repository
from catalog.schema import role_limits, roles, user_limits


class Limits(Repository):
    def set(self, holder: User | Role, name: str, value: float | None) -> None:
        """None removes the limit."""
        table = user_limits if isinstance(holder, User) else role_limits
        self._connection.execute(delete(table).where(table.c.holder_id == holder.id, table.c.name == name))
        if value is not None:
            self._connection.execute(insert(table).values(holder_id=holder.id, name=name, value=value))

    def in_force(self, user_id: str, role_ids: Collection[str]) -> tuple[Limit, ...]:
        """A user's own limit comes before any role's, and of several roles' the lowest counts."""
        of_roles = select(role_limits.c.name, role_limits.c.value, roles.c.name).join(roles)
        of_roles = of_roles.where(roles.c.id.in_(role_ids)).order_by(role_limits.c.value.desc(), roles.c.name)
        own = select(user_limits.c.name, user_limits.c.value).where(user_limits.c.holder_id == user_id)
        found = {row[0]: Limit(*row) for query in (of_roles, own) for row in self._connection.execute(query)}
        return tuple(found[name] for name in sorted(found))
