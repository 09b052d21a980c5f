"""Finds what a login is checked against."""

from catalog.credentials import ITERATIONS, LoginVerifiers
from catalog.records import now
from catalog.store.store import Catalog


def find_verifiers(catalog: Catalog, name: str) -> LoginVerifiers:
    """Returns the verifiers for `name`. An unknown or disabled user gets a salt too, so the client cannot tell."""
    user = catalog.users.find(name) if name.isprintable() else None
    # An unknown name goes through the same queries, so that the time to answer says little either.
    user_id = "" if user is None or user.disabled else user.id
    made_up = LoginVerifiers(catalog.users.salt_for(name), ITERATIONS, ())
    login = catalog.users.password_verifiers(user_id) or made_up
    return LoginVerifiers(login.salt, login.iterations, login.credentials + catalog.tokens.credentials(user_id, now()))
