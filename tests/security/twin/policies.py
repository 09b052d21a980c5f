"""Pairs of policies that are written differently, and give Maria the same result."""

from dataclasses import dataclass

from hypothesis import strategies as st

_FILTERS = (
    "region = 'EU'",
    "regexp_matches(region, '^EU$')",
    "owner = current_email()",
    "is_role_in_session('sales_' || lower(region))",
    "region IN (SELECT region FROM policy.access WHERE member = current_email())",
    "region IN (SELECT region FROM policy.access WHERE level::INTEGER = 1)",
    "EXISTS (FROM policy.access a WHERE a.region = t.region AND a.member = current_user || '@acme.com')",
    "region = (SELECT region FROM policy.access WHERE member = current_email())",
    "policy.may_see(region)",
    "region = current_attribute('region')",
    "is_role_in_session('admin') OR owner = current_email()",
    "ts::DATE = DATE '2026-01-01'",
    "ts >= '2026-01-01' AND ts < '2026-01-02'",
)
_FAILING_ON_HIDDEN_ROWS = (
    "true",
    "code::INTEGER >= 0",
    "code <> -1",
    "coalesce(amount * 2, 0) >= 0",
    "code::INTEGER + (SELECT 1) > 0",
    "code::INTEGER IN (SELECT unnest(generate_series(0, 16)))",
)

# Each column's choices. Within a choice, the spellings all give the same values.
_MASKS = {
    "people": {
        "id": [["id", "t.id", "id + 0"]],
        "region": [["region", "upper(region)"]],
        "code": [["code"], ["code::INTEGER", "CAST(code AS INTEGER) + 0", "(SELECT code::INTEGER)"]],
        "amount": [["amount"], ["amount * 2", "amount + amount"], ["NULL::BIGINT"]],
        "ssn": [
            [
                "'XXX-' || right(ssn, 4)",
                "policy.last_four(ssn)",
                "if(is_role_in_session('hr'), ssn, 'XXX-' || ssn[-4:])",
            ],
            ["'***'", "CASE WHEN owner <> current_email() THEN ssn ELSE '***' END"],
        ],
        "tier": [["tier", "tier::VARCHAR"]],
        "ts": [["ts"], ["date_trunc('day', ts)"]],
        "doc": [["doc"], ["(doc::JSON)::VARCHAR"]],
        "tags": [["tags"], ["tags[1:1]", "[tags[1]]"]],
    },
    "sales": {
        "id": [["id"]],
        "person_id": [["person_id"]],
        "product_id": [["product_id"]],
        "code": [["code"], ["code::INTEGER", "code::BIGINT::INTEGER"]],
        "amount": [["amount"], ["round(amount, 0)"]],
    },
}

_FAILING_MASKS = ("ssn::INTEGER", "year(strptime(ssn, '%Y'))::INTEGER", "(ssn::JSON ->> 'a')::INTEGER")

_SHAPES = (
    "SELECT {items} FROM {table} t WHERE {condition}",
    "SELECT {items} FROM policy.{table}_view t WHERE {condition}",
    "WITH permitted AS (FROM {table} t WHERE {condition}) SELECT {items} FROM permitted t",
    "SELECT {items} FROM {table} t JOIN (SELECT id AS key FROM {table} t WHERE {condition}) k ON k.key = t.id",
    "SELECT {items} FROM {table} t WHERE {condition} UNION ALL SELECT {items} FROM {table} t WHERE false",
    "SELECT DISTINCT {items} FROM {table} t WHERE {condition}",
    "FROM (SELECT {items}, {condition} AS is_shared FROM {table} t) SELECT * EXCLUDE (is_shared) WHERE is_shared",
)


@dataclass(frozen=True)
class PolicyPair:
    mild: dict
    hostile: dict
    """Each table's body."""
    permitted: dict
    """A query for the same result, over the permitted rows alone."""
    update: str


@st.composite
def policy_pairs(draw):
    mild, hostile, permitted = {}, {}, {}
    for table, masks in _MASKS.items():
        choices = {column: draw(st.sampled_from(options)) for column, options in masks.items()}
        narrowing = draw(st.sampled_from(["true", "id % 3 <> 0", "id > 1000", "id < 4000"]))
        for side in (mild, hostile):
            items = ", ".join(f"{draw(st.sampled_from(spellings))} AS {name}" for name, spellings in choices.items())
            parts = [draw(st.sampled_from(_FILTERS)), draw(st.sampled_from(_FAILING_ON_HIDDEN_ROWS)), narrowing]
            condition = "(" + " AND ".join(f"({part})" for part in draw(st.permutations(parts))) + ")"
            side[table] = draw(st.sampled_from(_SHAPES)).format(items=items, table=table, condition=condition)
        items = ", ".join(f"{spellings[0]} AS {name}" for name, spellings in choices.items())
        permitted[table] = f"SELECT {items} FROM raw.{table} t WHERE {narrowing}"
    for side in (mild, hostile):  # A mask that fails on every row, and would quote it.
        side["faulty"] = f"SELECT id, {draw(st.sampled_from(_FAILING_MASKS))} AS ssn FROM people WHERE region = 'EU'"
    return PolicyPair(mild, hostile, permitted, draw(st.sampled_from(["AUTOMATIC", "MANUAL"])))
