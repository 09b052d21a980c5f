"""Expands the forms of `x op ANY (array)` and `x op ALL (array)` that DuckDB lacks."""

from sqlglot import exp

from policy.postgres.trees import FROM_LITERAL, call, called_name, cast, replace_all, without_parentheses

_PATTERN_MATCHES = (exp.Like, exp.ILike, exp.RegexpLike, exp.RegexpILike)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)


def expand_quantifiers(tree: exp.Expr) -> None:
    replace_all(tree, exp.Expr, _expanded)


def _expanded(test: exp.Expr) -> exp.Expr | None:
    if not isinstance(test, _COMPARISONS + _PATTERN_MATCHES):
        return None
    quantifier = test.expression
    if isinstance(quantifier, exp.Any | exp.All):
        array, every = without_parentheses(quantifier.this), isinstance(quantifier, exp.All)
    elif called_name(quantifier) in ("all", "some") and len(quantifier.expressions) == 1:
        array, every = without_parentheses(quantifier.expressions[0]), called_name(quantifier) == "all"
    else:
        return None
    if isinstance(test, _PATTERN_MATCHES):
        return _over_patterns(test, array, every)
    if isinstance(array, exp.Placeholder) and isinstance(test, exp.NEQ if every else exp.EQ):
        membership = _in_parameter(test.this, array)
        return exp.Paren(this=exp.Not(this=membership)) if every else membership
    if array.meta.get(FROM_LITERAL) and not any(isinstance(item, exp.Array) for item in array.expressions):
        # One by one, the strings take the type of what they are compared with. As a list they would be text.
        return _one_by_one(test, array.expressions, every)
    return None


def _in_parameter(value: exp.Expr, parameter: exp.Expr) -> exp.Expr:
    """Uses `list_contains`, from which DuckDB can infer the parameter's type. The CASE keeps ANY's NULL results."""
    found = call("list_contains", parameter, value)
    is_empty = call("len", parameter.copy()).eq(0)
    has_no_null = call("list_position", parameter.copy(), exp.Null()).is_(exp.Null())
    return exp.case().when(found, exp.true()).when(is_empty, exp.false()).when(has_no_null, found)


def _one_by_one(test: exp.Expr, items: list[exp.Expr], every: bool) -> exp.Expr:
    if not items:
        return exp.Boolean(this=every)
    if isinstance(test, exp.NEQ if every else exp.EQ):
        membership = exp.In(this=test.this, expressions=items)
        return exp.Paren(this=exp.Not(this=membership) if every else membership)
    tests = [_against(test, item) for item in items]
    return exp.Paren(this=(exp.and_ if every else exp.or_)(*tests, copy=False))


def _against(test: exp.Expr, item: exp.Expr) -> exp.Expr:
    arguments = {key: value for key, value in test.args.items() if key not in ("this", "expression")}
    return type(test)(this=test.this.copy(), expression=item, **arguments)


def _over_patterns(test: exp.Expr, array: exp.Expr, every: bool) -> exp.Expr:
    if isinstance(array, exp.Array):
        return _one_by_one(test, array.expressions, every)
    patterns = call("array", array.unnest()) if isinstance(array, exp.Query) else cast(array, "VARCHAR[]")
    pattern = exp.to_identifier("pattern$", quoted=True)
    match = exp.Lambda(this=_against(test, exp.Column(this=pattern.copy())), expressions=[pattern], colon=True)
    results = call("list_transform", patterns, match)
    quantified = exp.All(this=exp.select(call("unnest", results))) if every else exp.Any(this=exp.Paren(this=results))
    return exp.Paren(this=exp.EQ(this=exp.true(), expression=quantified))
