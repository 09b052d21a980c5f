"""Where a timestamp is wanted, PostgreSQL takes a date for midnight in the session's zone. DuckDB gives it no zone."""

from sqlglot import exp

from policy.postgres.trees import call, called_name, is_untyped, replace, replace_all, without_parentheses, written_type

_COUNTED_FROM_ONE = ("century", "millennium")


def zone_dates(tree: exp.Expr) -> None:
    calls = list(tree.find_all(exp.Anonymous))
    for node in calls:
        if called_name(node) == "timezone" and len(node.expressions) == 2:
            _zone(node.expressions[1])
        elif (
            called_name(node) == "generate_series" and len(node.expressions) == 3 and not node.expressions[2].is_number
        ):
            _zone(node.expressions[0])
            _zone(node.expressions[1])
    for conversion in list(tree.find_all(exp.AtTimeZone)):
        _zone(conversion.this)
    # Adding the zone takes longer than truncating. All calls change or none, since GROUP BY matches them by their text.
    if any(_is_truncation(node) and written_type(node.parent) not in ("date", "timestamp") for node in calls):
        replace_all(tree, exp.Anonymous, _truncated_with_zone)


def start_centuries(tree: exp.Expr) -> None:
    """PostgreSQL's century starts in 2001, and DuckDB's in 2000."""
    replace_all(tree, exp.Anonymous, _from_year_one)


def _may_be_date(value: exp.Expr) -> bool:
    value = without_parentheses(value)
    is_moment = isinstance(value, exp.AtTimeZone | exp.CurrentTimestamp) or called_name(value) in ("now", "timezone")
    return not is_moment and not is_untyped(value) and written_type(value) in ("", "date")


def _zone(value: exp.Expr) -> None:
    if _may_be_date(value):
        replace(value, lambda date: call("postgres_zoned", date))


def _is_truncation(node: exp.Anonymous) -> bool:
    return called_name(node) == "date_trunc" and len(node.expressions) == 2


def _truncated_with_zone(node: exp.Anonymous) -> exp.Expr | None:
    if _is_truncation(node) and _may_be_date(node.expressions[1]):
        return call("postgres_trunc_zoned", *node.expressions)
    return None


def _from_year_one(node: exp.Anonymous) -> exp.Expr | None:
    if not _is_truncation(node) or not node.expressions[0].is_string:
        return None
    field, value = node.expressions
    if field.name.lower() not in _COUNTED_FROM_ONE:
        return None
    year = call("to_years", exp.Literal.number(1))
    replace(value, lambda moment: exp.Sub(this=exp.Paren(this=moment), expression=year.copy()))
    return exp.Paren(this=exp.Add(this=node, expression=year))
