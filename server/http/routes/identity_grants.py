"""Who may act for whom, who may set which attribute, and who may audit."""

from typing import Literal

from catalog.errors import SqlState, StatementError
from catalog.records import GranteeType
from policy.sql.quoting import quote_identifier
from server.http.api_session import PathName, TheSession
from server.http.middleware import guarded_router
from server.http.models import Done
from server.http.routes.shares import Grantee

router = guarded_router("Accounts")

_ONE_GRANT = "/identity-grants/{type}/{name}/{object_type}/{object_name}"
ObjectType = Literal["user", "role", "attribute", "share"]


class IdentityGrant(Grantee):
    privilege: Literal["IMPERSONATE", "SET", "AUDIT"]
    object_name: str
    object_type: ObjectType


@router.get("/identity-grants")
def list_identity_grants(session: TheSession) -> list[IdentityGrant]:
    """`SHOW IDENTITY GRANTS`. An admin sees all, and anyone else those that they hold."""
    return [IdentityGrant(**record) for record in session.records("SHOW IDENTITY GRANTS")]


@router.put(_ONE_GRANT)
def grant_identity(
    type: GranteeType, name: PathName, object_type: ObjectType, object_name: PathName, session: TheSession
) -> Done:
    """`GRANT IMPERSONATE` on a `user` or a `role`, `GRANT SET` on an `attribute`, or `GRANT AUDIT` on `share/*`.

    The grantee comes first.
    """
    return session.run(f"GRANT {_privilege(object_type, object_name)} TO {type} {quote_identifier(name)}")


@router.delete(_ONE_GRANT)
def revoke_identity(
    type: GranteeType, name: PathName, object_type: ObjectType, object_name: PathName, session: TheSession
) -> Done:
    """`REVOKE IMPERSONATE`, `REVOKE SET` or `REVOKE AUDIT`."""
    return session.run(f"REVOKE {_privilege(object_type, object_name)} FROM {type} {quote_identifier(name)}")


def _privilege(object_type: ObjectType, name: str) -> str:
    if object_type == "share":
        if name != "*":
            raise StatementError(SqlState.FEATURE_NOT_SUPPORTED, "AUDIT covers every share", "Write * for the name.")
        return "AUDIT"
    return f"{'SET' if object_type == 'attribute' else 'IMPERSONATE'} ON {object_type} {quote_identifier(name)}"
