"""The things of the catalog whose past is kept, and the JSON of each one's state. That JSON is a stored format.

| Scope        | Kind           | Key              |
|--------------|----------------|------------------|
| `accounts`   | user, role     | its id           |
| `shares`     | share          | its id           |
| a share's id | policy, source | none             |
| a share's id | grant          | the grantee's id |

A role or a grant can outlive the account that it names, and then counts for nothing, since no id is used again.
"""

from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection

from catalog.accounts.roles import Roles
from catalog.accounts.users import Users
from catalog.records import Policy
from catalog.repository import ACCOUNTS, SHARES, subjects_of_share
from catalog.sharing.databases import Databases
from catalog.sharing.grants import Grants
from catalog.sharing.shares import Shares

POLICIES = TypeAdapter(Policy)


class Subject(NamedTuple):
    scope: str
    kind: str
    key: str = ""


def every_subject(connection: Connection) -> list[Subject]:
    found = [Subject(ACCOUNTS, "user", user.id) for user in Users(connection).all()]
    found += (Subject(ACCOUNTS, "role", role.id) for role in Roles(connection).all())
    for share in Shares(connection).all():
        found += (Subject(*each) for each in subjects_of_share(share.id))
        found += (Subject(share.id, "grant", grant.grantee_id) for grant in Grants(connection).of_share(share.id))
    return found


def present_state(connection: Connection, subject: Subject) -> Any:
    """Returns None for what does not exist."""
    users, roles, shares = Users(connection), Roles(connection), Shares(connection)
    if subject.kind == "user" and (user := users.get(subject.key)):
        facts = {name: getattr(user, name) for name in ("name", "email", "guest", "disabled", "attributes")}
        return facts | {"role_ids": [role.id for role in roles.granted_to(user)]}
    if subject.kind == "role" and (role := roles.get(subject.key)):
        return {"name": role.name, "role_ids": [held.id for held in roles.granted_to(role)]}
    if subject.kind == "grant" and (grantee := users.get(subject.key) or roles.get(subject.key)):
        return {"name": grantee.name} if Grants(connection).has(subject.scope, grantee) else None
    if subject.kind == "policy" and (whole := shares.get(subject.scope)):
        return POLICIES.dump_python(whole.policy, mode="json", exclude={"reviewed_tables"})
    share = shares.summary(subject.key if subject.scope == SHARES else subject.scope)
    if subject.kind == "share" and share and (owner := users.get(share.owner_id)):
        return {"name": share.name, "owner_id": owner.id, "owner_name": owner.name, "access": share.access}
    if subject.kind == "source" and share and (database := Databases(connection).get(share.database_id)):
        # The scope is that of the definitions which the share shows: a manual share has its own.
        scope, file = (f"snapshot {share.id}", share.snapshot_file) if share.snapshot_file else (database.id, None)
        names = {"database_id": database.id, "database_name": database.name, "database_file": database.file_name}
        return names | {"scope": scope, "snapshot_file": file, "policy_version": share.policy_version}
    return None
