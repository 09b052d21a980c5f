"""Users and service accounts, with their passwords."""

import hmac
from collections.abc import Collection, Mapping
from dataclasses import fields

from sqlalchemy import delete, insert, update

from catalog.accounts.retired_names import RetiredNames
from catalog.credentials import (
    ITERATIONS,
    SALT_BYTES,
    Credential,
    LoginVerifiers,
    Verifier,
    check_password,
    make_verifier,
)
from catalog.errors import SqlState, StatementError
from catalog.names import check_user_name, folder_key, name_key, normalize_email
from catalog.records import User, UserKind, new_id, now
from catalog.repository import ACCOUNTS, Repository
from catalog.schema import server_secrets, users
from catalog.sharing.databases import Databases


class Users(Repository):
    def get(self, user_id: str) -> User | None:
        return next(iter(self._where(id=user_id)), None)

    def find(self, name: str) -> User | None:
        return next(iter(self._where(name_key=name_key(name))), None)

    def all(self) -> list[User]:
        return self._where()

    def among(self, user_ids: Collection[str]) -> list[User]:
        return [user for user in self.all() if user.id in user_ids]

    def create(self, name: str, *, kind: UserKind = "user", email: str | None = None, guest: bool = False) -> User:
        """Creates a user with no password and no role."""
        check_user_name(name)
        for other in self._where(folder_key=folder_key(name)):
            alike = name_key(other.name) != name_key(name)
            hint = "Some file systems would give the two names one folder." if alike else None
            raise StatementError(SqlState.DUPLICATE_OBJECT, f'user "{other.name}" already exists', hint)
        user_id = new_id()
        email = None if email is None else self._free_email(email, user_id)
        self.noted.subjects.add((ACCOUNTS, "user", user_id))
        user = User(user_id, name, email, kind, guest, False, {}, now())
        self._connection.execute(
            insert(users).values(
                vars(user)
                | {"name_key": name_key(name), "folder_key": folder_key(name)}
                | {"salt": self.salt_for(name), "iterations": ITERATIONS}
            )
        )
        return user

    def set_password(self, user_id: str, password: str) -> None:
        check_password(password)
        self._update(user_id, **vars(self.make_verifier(user_id, password)))

    def remove_password(self, user_id: str) -> None:
        self._update(user_id, stored_key=None, server_key=None)

    def set_email(self, user: User, email: str) -> str:
        """Returns the email in the normalized form in which it is stored."""
        email = self._free_email(email, user.id)
        self._update(user.id, email=email)
        if user.email not in (None, email):
            self._retire_email(user)
        return email

    def remove_email(self, user: User) -> None:
        self._update(user.id, email=None)
        self._retire_email(user)

    def set_disabled(self, user_id: str, disabled: bool) -> None:
        self._update(user_id, disabled=disabled)

    def set_settings(self, user_id: str, settings: Mapping[str, str]) -> None:
        self._update(user_id, settings=dict(settings))

    def set_attributes(self, user_id: str, attributes: Mapping[str, str]) -> None:
        self._update(user_id, attributes=dict(attributes))

    def drop(self, user: User) -> None:
        """Drops the user with their tokens, role memberships and grants."""
        if owned := Databases(self._connection).owned_by(user.id):
            raise StatementError(
                SqlState.DEPENDENT_OBJECTS_STILL_EXIST,
                f'user "{user.name}" cannot be dropped because they still own databases',
                hint="Disable the user, then move each database with ALTER DATABASE owner.name OWNER TO.",
                detail="They own " + ", ".join(f'"{database.name}"' for database in owned) + ".",
            )
        self.noted.subjects.add((ACCOUNTS, "user", user.id))
        self._connection.execute(delete(users).where(users.c.id == user.id))
        RetiredNames(self._connection).add("user", user.name)
        self._retire_email(user)

    def salt_for(self, name: str) -> bytes:
        """Anyone can ask for a name's salt, so it is the same before, while and after there is such a user."""
        secret = self._rows(server_secrets, name="salt").one().secret
        return hmac.digest(secret, name_key(name).encode(errors="surrogatepass"), "sha256")[:SALT_BYTES]

    def make_verifier(self, user_id: str, secret: str) -> Verifier:
        row = self._rows(users, id=user_id).one()
        return make_verifier(secret, row.salt, row.iterations)

    def password_verifiers(self, user_id: str) -> LoginVerifiers | None:
        """Returns the user's salt, with their password if one is set."""
        row = self._rows(users, id=user_id).one_or_none()
        if row is None:
            return None
        password = Credential(user_id, None, Verifier(row.stored_key, row.server_key))
        return LoginVerifiers(row.salt, row.iterations, user_id, None if row.stored_key is None else password)

    def password_key(self, user_id: str) -> bytes | None:
        """Returns the stored key of the user's password, which changes with it."""
        row = self._rows(users, id=user_id).one_or_none()
        return None if row is None else row.stored_key

    def _free_email(self, email: str, user_id: str) -> str:
        email = normalize_email(email)
        for other in (user for user in self._where(email=email) if user.id != user_id):
            raise StatementError(SqlState.DUPLICATE_OBJECT, f'email "{email}" already belongs to user "{other.name}"')
        return email

    def _retire_email(self, user: User) -> None:
        if user.email is not None:
            RetiredNames(self._connection).add("email", user.email)

    def _update(self, user_id: str, **values: object) -> None:
        self.noted.subjects.add((ACCOUNTS, "user", user_id))
        self._connection.execute(update(users).where(users.c.id == user_id).values(values))

    def _where(self, **values: str) -> list[User]:
        ordered = sorted(self._rows(users, **values), key=lambda row: row.name_key)
        return [User(**{field.name: getattr(row, field.name) for field in fields(User)}) for row in ordered]
