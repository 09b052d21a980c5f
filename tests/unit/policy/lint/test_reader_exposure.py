"""How a column shows to one reader."""

import pytest

from catalog.records import Policy, Rule, SecureView
from policy.enforce.identity import Identity
from policy.lint.exposure_rows import reader_exposure_rows
from policy.lint.survey import Survey

SCRIPT = """
    CREATE TABLE people (id INTEGER, region TEXT, ssn TEXT);
    CREATE TABLE logins ("user" TEXT, ssn TEXT);
    CREATE TABLE staff (member TEXT);
    CREATE TABLE copies (id INTEGER, pin TEXT, same AS (pin));
    CREATE MACRO shown_to(role, x) AS if(is_role_in_session(role), x, '***');
    CREATE MACRO by_type(x INTEGER) AS 0, (x TEXT) AS x"""

HANA = Identity("hana", "hana@acme.com", ("hr",), (("level", "7"),))
GUS = Identity("gus", None, (), (("level", "2"),))


def rows_of(database, policy, identities):
    exposure = database.exposure(policy)
    survey = Survey("s", exposure, exposure.rulings, database.source, database.builder, {})
    return reader_exposure_rows(survey, identities)


def exposures(database, policy, column="people.ssn"):
    rows = rows_of(database, policy, (HANA, GUS))
    return " ".join(row.exposure for each in rows for row in each if f"{row.table_name}.{row.column_name}" == column)


def masked_by(expression, column="people.ssn"):
    return Policy(rules=(Rule("r", "MASK", (column,), expression=expression),))


@pytest.mark.parametrize(
    "test",
    [
        "is_role_in_session('HR')",
        "is_role_in_session(['x', 'hr'])",
        "'hr' = ANY(session_roles())",
        "len(list_filter(session_roles(), lambda r: r LIKE 'h%')) > 0",
        "current_attribute('Level')::INTEGER > 5",
        "current_user IN ('hana', 'ida')",
        "current_email() LIKE '%@acme.com'",
        "region = 'EU' AND current_email() IS NOT NULL",
        "NOT (region = 'EU' OR current_user() = 'gus')",
    ],
)
def test_the_identity_decides_a_mask(database, test):
    for mask in (f"CASE WHEN {test} THEN value ELSE '***' END", f"if({test}, value, right(value, 2))"):
        assert exposures(database, masked_by(mask)) == "visible masked"


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        ("shown_to('hr', value)", "visible masked"),
        ("'***'", "masked masked"),
        ("md5(value || 'salt')", "masked masked"),
        ("'***-' || right(value, 4)", "masked masked"),
        ("CASE WHEN value IS NOT NULL THEN '***' END", "masked masked"),
        ("CASE WHEN region = 'EU' THEN value END", "visible visible"),
        ("CASE WHEN current_user IN (FROM staff) THEN value END", "visible visible"),
        ("CASE WHEN region = 'EU' OR is_role_in_session('hr') THEN '***' ELSE value END", "masked visible"),
        ("CASE WHEN NOT (region = 'EU' AND current_email() = 'x') THEN '***' ELSE value END", "masked visible"),
        ("CASE WHEN current_date > '2000-01-01' THEN '***' ELSE value END", "visible visible"),
        ("CASE WHEN current_user::INTEGER > 0 THEN '***' ELSE value END", "visible visible"),
        ("coalesce(nullif(upper(value), ''), '?')", "visible visible"),
        ("by_type(value)", "visible visible"),
    ],
)
def test_a_column_is_visible_if_any_value_may_come_through(database, mask, expected):
    assert exposures(database, masked_by(mask)) == expected


def test_a_column_called_user_is_data(database):
    body = "SELECT CASE WHEN user = 'hana' THEN ssn END AS n FROM logins"
    policy = Policy(("staff",), (SecureView("main", "v", body, False, ("n",)),))
    assert exposures(database, policy, "logins.ssn") == "visible visible"


def test_a_generated_column_shows_what_it_is_made_of(database):
    view = SecureView("main", "copies", "SELECT id, same FROM copies", True, ("id", "same"))
    assert exposures(database, Policy(("copies",), (view,)), "copies.pin") == "visible visible"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("SELECT ssn AS n FROM people WHERE current_attribute('level') = '7'", "visible hidden"),
        ("SELECT ssn.* FROM (SELECT {'n': ssn} AS ssn FROM people)", "visible visible"),
        ("SELECT n FROM (FROM (SELECT '' AS ssn) RIGHT JOIN people USING (ssn)) t (n)", "visible visible"),
        ("SELECT shown_to('hr', ssn) AS n FROM people", "visible masked"),
        (
            "SELECT ssn AS n FROM people WHERE is_role_in_session('hr') UNION ALL SELECT '***' FROM people",
            "visible masked",
        ),
    ],
)
def test_a_secure_view_is_judged_for_each_reader(database, body, expected):
    assert exposures(database, Policy(("staff",), (SecureView("main", "v", body, False, ("n",)),))) == expected


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ("CASE WHEN ssn > '5' THEN 'high' ELSE 'low' END", "masked"),
        ("region || CASE WHEN ssn > '5' THEN '+' END", "masked"),
        ("count(*) FILTER (ssn = '1')", "masked"),
        ("rank() OVER (ORDER BY ssn)", "masked"),
        ("ssn IN (FROM staff)", "masked"),
        ("CASE WHEN ssn > '5' THEN region END", "hidden"),
        ("mode() WITHIN GROUP (ORDER BY ssn)", "visible"),
        ("list_aggregate([ssn], 'max')", "visible"),
        ("* LIKE 's%'", "visible"),
        ("* NOT SIMILAR TO 'id|region'", "visible"),
    ],
)
def test_a_secure_view_shows_what_its_values_come_from(database, item, expected):
    body = f"SELECT {item} FROM people"
    policy = Policy(("staff",), (SecureView("main", "v", body, False, ("n",)),))
    assert exposures(database, policy) == f"{expected} {expected}"


def test_readers_whom_the_policy_cannot_tell_apart_share_their_rows(database):
    readers = [Identity(f"u{n}", None, ("hr",) * (n % 2), (("tenant", str(n)),)) for n in range(1000)]
    assert len(set(map(id, rows_of(database, masked_by("shown_to('hr', value)"), readers)))) == 2
