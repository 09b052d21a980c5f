"""The grammar of a policy's expressions, over a row `t`.

All the templates of a rule have the same value on Maria's rows. So they can be nested at will, and a policy means the
same however it is spelled. On a hidden row, an expression may also be NULL or fail.
"""

from tests.security.twin.worlds import ATTRIBUTES

# Each of these gives the value of X, with its type.
_WRAPPERS = (
    "CASE WHEN {truth} THEN X END",
    "CASE WHEN {truth} THEN X END",
    "if({truth}, X, NULL)",
    "coalesce(X, NULL)",
    "policy.same(X)",
    "list_value(X)[{one}]",
    "struct_pack(a := X).a",
    "(SELECT X)",
)
_TEXT_WRAPPERS = (
    "replace(X, {secret}, '')",
    "nullif(X, {secret})",
    "trim(X)",
    "(X || '')",
    "split_part(X, {secret}, 1)",
)


def _value(name, *spellings, is_text=False, plainness=3):
    """The rules for one value. It is wrapped once in `plainness + 1` times, and what is inside may be wrapped again."""
    wrappers = _WRAPPERS + _TEXT_WRAPPERS * is_text
    return {
        name: (f"{{plain_{name}}}",) * plainness + (f"{{wrapped_{name}}}",),
        f"plain_{name}": spellings,
        f"wrapped_{name}": tuple(wrapper.replace("X", f"{{{name}}}") for wrapper in wrappers),
    }


def _attribute(name, *spellings):
    """A text that is written out, or read from Maria's identity."""
    read = f"current_attribute('{name}')"
    return _value(f"my_{name}", f"'{ATTRIBUTES[name]}'", read, read, read, *spellings, is_text=True, plainness=7)


def _mask(name, *spellings, is_text=False):
    """A body has many masks, so few are wrapped: every statement pays for planning them."""
    return _value(name, *spellings, is_text=is_text, plainness=9)


_IDENTITY = {
    **_attribute(
        "region",
        "if(is_role_in_session('sales_eu'), 'EU', NULL)",
        "upper(list_filter(session_roles(), lambda r: r LIKE 'sales%')[1][-2:])",
        "(SELECT region FROM policy.access WHERE member = {my_email})",
    ),
    **_attribute("day"),
    **_attribute("zone"),
    **_attribute("level"),
    **_attribute("pattern", "('^' || {my_region} || '$')"),
    **_value("my_email", "'maria@acme.com'", *["current_email()"] * 3, "(current_user || '@acme.com')", is_text=True),
    "one": ("1", "1", "({my_level})::INTEGER", "(length(session_user) - 4)::INTEGER"),
    "my_date": ("({my_day})::DATE", "strptime({my_day}, '%Y-%m-%d')::DATE", "make_date(2026, {one}, {one})"),
    "midnight": (
        "({my_day})::TIMESTAMPTZ",
        "({my_date})::TIMESTAMPTZ",
        "timezone({my_zone}, ({my_day})::TIMESTAMP)",
        "make_timestamptz(2026, {one}, {one}, 0, 0, 0)",
    ),
    "a_day": ("INTERVAL 1 DAY", "to_days({one})", "INTERVAL 24 HOURS"),
    "now": ("now()", "current_timestamp", "current_date", "(now() - {a_day})"),
}

_ROW = {
    **_value("region", "t.region", is_text=True, plainness=1),
    **_value("owner", "t.owner", is_text=True, plainness=1),
    **_value("ts", "t.ts"),
    **_value("expires", "t.expires"),
}

_CONDITIONS = {
    # A truth holds on Maria's rows, and says nothing of the others. Most fail on some hidden row.
    "truth": (
        "t.code <> -1",
        "t.code <> -{one}",
        "t.code NOT IN (98, 99)",
        "NOT t.code = 99",
        "t.code::INTEGER >= 0",
        "coalesce(t.amount * 2, 0) >= 0",
        "t.code::INTEGER + (SELECT {one}) > 0",
        "t.code::INTEGER IN (SELECT unnest(generate_series(0, 16)))",
        "t.code::INTEGER IN (SELECT code FROM policy.codes)",
        "t.owner <> {secret}",
        "is_role_in_session(['explorer', {secret}])",
        "{selector}",
    ),
    # A selector holds on Maria's rows, and on no other.
    "selector": ("{by_text}",) * 4 + ("{by_time}",) * 3 + ("{by_lookup}", "{by_logic}"),
    "by_text": (
        "{region} = {my_region}",
        "{owner} = {my_email}",
        "{region} IN ({my_region}, {secret})",
        "{text_test}({region}, {my_region})",
        "{text_test}({owner}, {my_email})",
        "{region} LIKE {my_region} || '%'",
        "{owner} ILIKE {my_email}",
        "regexp_matches({region}, {my_pattern})",
        "list_contains([{my_region}], {region})",
        "md5({owner}) = md5({my_email})",
        "is_role_in_session('sales_' || lower({region}))",
    ),
    "text_test": ("starts_with", "ends_with", "contains"),
    "by_time": (
        "({ts})::DATE = {my_date}",
        "({ts} >= {midnight} AND {ts} < {midnight} + {a_day})",
        "{ts} BETWEEN {midnight} AND {midnight} + INTERVAL 1439 MINUTES",
        "date_trunc('day', {ts}) = {midnight}",
        "strftime({ts}, '%Y-%m-%d') = {my_day}",
        "timezone({my_zone}, {ts})::DATE = {my_date}",
        "date_diff('day', {midnight}, {ts}) = 0 AND dayofyear({ts}) = {one}",
        "starts_with(({ts})::VARCHAR, {my_day})",
        "{expires} > {now}",
    ),
    "by_lookup": (
        "{region} IN (SELECT region FROM policy.access WHERE member = {my_email})",
        "{region} IN (SELECT region FROM policy.access WHERE level = {one})",
        "EXISTS (FROM policy.access a WHERE a.region = t.region AND a.member = {my_email})",
        "NOT EXISTS (FROM policy.blocked b WHERE b.region = t.region)",
        "policy.may_see({region})",
        "len(t.seats) = {one}",
    ),
    "by_logic": (
        "NOT ({region} <> {my_region})",
        "(is_role_in_session('admin') OR {selector})",
        "({selector} OR {selector})",
        "({truth} AND {selector})",
        "CASE WHEN {truth} THEN {selector} END",
    ),
    "condition": ("{selector}",) * 3 + ("{truth} AND {selector}", "{selector} AND {truth}"),
}

_MASKS = {
    **_mask("id", "t.id", "t.id", "(t.id * {one})"),
    **_mask("shown_region", "t.region", "t.region", "upper(t.region)", is_text=True),
    **_mask("code", "t.code", is_text=True),
    **_mask("number", "t.code::INTEGER", "(t.code::INTEGER * {one})", "t.code::BIGINT::INTEGER"),
    **_mask("amount", "t.amount"),
    **_mask("double_amount", "(t.amount * 2)", "(t.amount + t.amount)", "twice(t.amount)"),
    **_mask("stars", "'***'", "CASE WHEN t.owner <> {my_email} THEN t.ssn ELSE '***' END", is_text=True),
    **_mask(
        "last_four",
        "('XXX-' || right(t.ssn, 4))",
        "policy.last_four(t.ssn)",
        "if(is_role_in_session('hr'), t.ssn, 'XXX-' || t.ssn[-4:])",
        is_text=True,
    ),
    **_mask("digest", "md5(replace(t.ssn[-4:], {secret}, ''))", "md5(split_part(t.ssn, '-', 2))", is_text=True),
    **_mask("tier", "t.tier", "t.tier::VARCHAR"),
    **_mask("shown_ts", "t.ts"),
    **_mask("day", "date_trunc('day', t.ts)", "{midnight}"),
    **_mask("hour", "hour(t.ts)", "date_diff('hour', {midnight}, t.ts)"),
    **_mask("doc", "t.doc", "t.doc::JSON::VARCHAR", is_text=True),
    **_mask("tags", "t.tags"),
    **_mask("first_tag", "t.tags[1:1]", "list_value(t.tags[{one}])"),
    **_mask("seat", "t.seats[1]"),
    # A failing mask fails on some of Maria's rows or on all, with an error that quotes the raw value.
    "failing_mask": (
        "{raw}::INTEGER",
        "{raw}::BIGINT % 10000",
        "year(strptime({raw}, '%S'))",
        "({raw}::JSON ->> 'a')::INTEGER",
        "CASE WHEN {raw} = 7 THEN 1 ELSE {one} END",
        "twice({raw}::INTEGER)",
    ),
    "raw": ("t.ssn", "t.pin", "policy.same(t.pin)", "(t.pin || '')"),
}


def policy_rules(secret):
    return _IDENTITY | _ROW | _CONDITIONS | _MASKS | {"secret": (f"'{secret}'",)}
