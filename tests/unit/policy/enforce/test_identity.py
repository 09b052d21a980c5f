import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from catalog.errors import FatalError
from catalog.records import now
from catalog.store.store import Store
from policy.enforce.identity import Identity, Login, load_principal


@pytest.fixture
def catalog(empty_catalog, tmp_path):
    with Store(Path(shutil.copy(empty_catalog, tmp_path))) as store, store.write() as catalog:
        yield catalog


@pytest.fixture
def ana(catalog):
    return catalog.users.create("Ana", email="Ana@Acme.com")


def test_identity_has_nested_presets_and_inherited_roles(catalog, ana):
    lead, finance = catalog.roles.create("Lead"), catalog.roles.create("Finance")
    catalog.roles.create("unrelated")
    catalog.roles.grant(lead, ana)
    catalog.roles.grant(finance, lead)
    catalog.roles.grant(catalog.roles.preset("builder"), finance)
    principal = load_principal(catalog, Login(ana.id))
    assert principal.identity == Identity("Ana", "ana@acme.com", ("builder", "explorer", "finance", "lead"))
    assert {lead.id, finance.id} < principal.role_ids
    assert (principal.is_builder, principal.is_admin, principal.read_only) == (True, False, False)


def test_preset_role_counts_for_nothing_on_a_guest(catalog):
    guest = catalog.users.create("gil", guest=True)
    catalog.roles.grant(catalog.roles.preset("admin"), guest)
    principal = load_principal(catalog, Login(guest.id))
    assert (principal.identity.roles, principal.role_ids) == ((), frozenset())


def test_principal_carries_its_tokens_limits(catalog, ana):
    token, _ = catalog.tokens.create(ana.id, "bi", read_only=True, expires_at=now() + timedelta(days=1))
    principal = load_principal(catalog, Login(ana.id, token.id))
    assert (principal.read_only, principal.expires_at, principal.login.token_id) == (True, token.expires_at, token.id)


@pytest.mark.parametrize(
    ("end", "reason"),
    [
        (lambda catalog, user, token: catalog.users.drop(user), "user has been dropped"),
        (lambda catalog, user, token: catalog.users.set_disabled(user.id, True), "disabled"),
        (lambda catalog, user, token: catalog.tokens.drop(token.id), "token has been dropped"),
    ],
)
def test_ended_login_is_fatal(catalog, ana, end, reason):
    token, _ = catalog.tokens.create(ana.id, "bi")
    end(catalog, ana, token)
    with pytest.raises(FatalError, match=reason) as caught:
        load_principal(catalog, Login(ana.id, token.id))
    assert caught.value.sqlstate == "28000"


def test_expired_token_is_fatal(catalog, ana):
    token, _ = catalog.tokens.create(ana.id, "bi", expires_at=now())
    with pytest.raises(FatalError, match="expired"):
        load_principal(catalog, Login(ana.id, token.id))


def test_token_of_another_user_is_fatal(catalog, ana):
    token, _ = catalog.tokens.create(catalog.users.create("ben").id, "bi")
    with pytest.raises(FatalError):
        load_principal(catalog, Login(ana.id, token.id))
