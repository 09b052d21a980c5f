"""Expands the forms of `x op ANY (array)`, `x op ALL (array)` and BETWEEN that DuckDB lacks."""

import re

from sqlglot import exp

from policy.postgres.trees import FROM_LITERAL, call, cast, operator_of, replace_all, template, without_parentheses

_PATTERN_MATCH = re.compile(r"(NOT )?I?LIKE|!?~\*?")
# DuckDB can infer the parameter's type from `list_contains`. The CASE keeps ANY's NULL results.
_IN_PARAMETER = (
    "CASE WHEN list_contains($2, $1) THEN true WHEN len($2) = 0 THEN false"
    " WHEN list_position($2, NULL) IS NULL THEN list_contains($2, $1) END"
)


def expand_quantifiers(tree: exp.Expr) -> None:
    replace_all(tree, exp.Binary, _expanded)
    replace_all(tree, exp.Between, _symmetric)


def _symmetric(test: exp.Between) -> exp.Expr | None:
    if test.args.get("symmetric") is None:
        return None
    text = "$1 BETWEEN $2 AND $3" + " OR $1 BETWEEN $3 AND $2" * test.args["symmetric"]
    found = template(text, test.this, test.args["low"], test.args["high"])
    return template("NOT $1", found) if operator_of(test).startswith("NOT") else found


def _expanded(test: exp.Binary) -> exp.Expr | None:
    quantifier, operator = test.expression, operator_of(test)
    if not isinstance(quantifier, exp.Any | exp.All) or not operator:
        return None
    array, every = without_parentheses(quantifier.this), isinstance(quantifier, exp.All)
    is_pattern, is_membership = _PATTERN_MATCH.fullmatch(operator), operator == ("<>" if every else "=")
    if isinstance(array, exp.Placeholder) and is_membership:
        return template(f"NOT ({_IN_PARAMETER})" if every else _IN_PARAMETER, test.this, array)
    is_flat_literal = array.meta.get(FROM_LITERAL) and not any(isinstance(i, exp.Array) for i in array.expressions)
    if is_flat_literal or (is_pattern and isinstance(array, exp.Array)):
        # One by one, the strings take the type of what they are compared with. As a list they would be text.
        items = [f"${at + 2}" for at in range(len(array.expressions))]
        text = (" AND " if every else " OR ").join(f"$1 {operator} {item}" for item in items) or str(every)
        text = f"$1 {'NOT ' * every}IN ({', '.join(items)})" if is_membership and items else text
        return template(text, test.this, *array.expressions)
    if not is_pattern:
        return None
    patterns = call("array", array.unnest()) if isinstance(array, exp.Query) else cast(array, "VARCHAR[]")
    results = f'list_transform($2, lambda "pattern$": $1 {operator} "pattern$")'
    return template(
        f"true = ALL (SELECT unnest({results}))" if every else f"true = ANY ({results})", test.this, patterns
    )
