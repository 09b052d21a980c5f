import duckdb
import pytest

from catalog.errors import StatementError
from catalog.folder.layout import DataFolder
from catalog.names import check_user_name, lower_case, name_key, normalize_email
from policy.sql.quoting import fold


@pytest.mark.parametrize("name", ["ana", "o'neil+bi@acme.com", "Zoë Ünal", "田中", "a..b", "x" * 255])
def test_accepted_user_name_is_one_folder(tmp_path, name):
    check_user_name(name)
    with DataFolder(tmp_path) as folder:
        assert list((tmp_path / "files").iterdir()) == []
        assert [folder.files(name)] == list((tmp_path / "files").iterdir())


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("", "empty"),
        ("..", "dot"),
        (".ana", "dot"),
        ("a/b", 'contain "/"'),
        ("a\\b", "contain"),
        ("a*", "contain"),
        ("[ab]", "contain"),
        ("ana ", "space"),
        ("a\nb", "control"),
        ("a\0", "control"),
        ("ana\u200b", "invisible"),
        ("\udcff", "control"),
        ("é" * 128, "255 bytes"),
    ],
)
def test_unsafe_user_name_is_refused_with_its_cause(catalog, name, cause):
    with pytest.raises(StatementError, match=cause):
        catalog.users.create(name)


@pytest.mark.parametrize("twin", ["ÉMILE", "e\u0301mile", "Émile"])
def test_names_that_could_share_a_folder_are_refused(catalog, twin):
    catalog.users.create("émile")
    assert catalog.users.find(twin) is None
    with pytest.raises(StatementError, match="already exists"):
        catalog.users.create(twin)


@pytest.mark.parametrize(
    "email", ["", "ana", "@acme.com", "ana@", "a@acme.com@b.org", "a b@c", "a@b\n", "a@" + "b" * 253]
)
def test_malformed_email_is_refused(email):
    with pytest.raises(StatementError, match="email address"):
        normalize_email(email)


def test_case_is_lowered_and_folded_as_in_duckdb():
    text = "Sales_EU É İ ẞ ΟΔΟΣ"
    assert lower_case(text) == duckdb.connect().execute("SELECT lower(?)", [text]).fetchone()[0]
    assert name_key(text) == fold(text) == "sales_eu É İ ẞ ΟΔΟΣ"
