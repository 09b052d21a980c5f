"""`FROM unnest(a, b)` pairs the elements of its arrays, as two calls in one select list do in DuckDB."""

from sqlglot import exp

from policy.postgres.trees import call, called_name, copied, replace_all, template


def unnest_side_by_side(tree: exp.Expr) -> None:
    replace_all(tree, exp.Table, _paired)
    replace_all(tree, exp.Lateral, _paired)


def _paired(source: exp.Expr) -> exp.Expr | None:
    arrays = source.this.expressions if called_name(source.this) == "unnest" else []
    if len(arrays) < 2 or any(isinstance(array, exp.PropertyEQ | exp.Kwarg) for array in arrays):
        return None
    columns: list[exp.Expr] = [call("unnest", copied(array)).as_("unnest", copy=False) for array in arrays]
    if source.args.get("ordinality"):
        longest = call("greatest", *(call("len", array) for array in arrays))
        columns.append(template("unnest(generate_series(1, $1))", longest).as_("ordinality"))
    return exp.Subquery(this=exp.Select(expressions=columns), alias=source.args.get("alias"))
