"""Rewrites, in either dialect, the calls that no macro of the same name can serve.

Either DuckDB has the name with other arguments, or the function is an aggregate or takes any number of arguments. The
`postgres_…` macros are defined in `server/engine/pg_functions`.
"""

from collections.abc import Callable, Mapping

from sqlglot import exp

from policy.postgres.trees import call, called_name, cast, replace, replace_all

_Rewrite = Callable[[exp.Anonymous], exp.Expr | None]


def _renamed(name: str, arguments: int | None = None) -> _Rewrite:
    return lambda node: call(name, *node.expressions) if arguments in (None, len(node.expressions)) else None


def _packed(name: str, fixed: int) -> _Rewrite:
    """Returns a rewrite that puts the arguments after the first `fixed` into one list of text."""

    def rewrite(node: exp.Anonymous) -> exp.Expr:
        rest = exp.Array(expressions=[cast(argument, "VARCHAR") for argument in node.expressions[fixed:]])
        return call(name, *node.expressions[:fixed], cast(rest, "VARCHAR[]"))

    return rewrite


def _json_aggregate(node: exp.Anonymous) -> None:
    """Writes `to_json(list(…))`. FILTER and OVER belong to the aggregate, so `to_json` goes around them."""
    node.set("this", "list")
    whole: exp.Expr = node
    while isinstance(whole.parent, exp.Filter | exp.Window) and whole.arg_key == "this":
        whole = whole.parent
    replace(whole, lambda aggregate: call("to_json", aggregate))


def _counted(nulls: bool) -> _Rewrite:
    def rewrite(node: exp.Anonymous) -> exp.Expr:
        tests = [exp.Is(this=exp.Paren(this=value), expression=exp.Null()) for value in node.expressions]
        counts = [cast(test if nulls else exp.Not(this=test), "INTEGER") for test in tests]
        return cast(call("list_sum", exp.Array(expressions=counts)), "INTEGER")

    return rewrite


def _padded(node: exp.Anonymous) -> exp.Expr | None:
    return call(node.name, *node.expressions, exp.Literal.string(" ")) if len(node.expressions) == 2 else None


def _substring(node: exp.Anonymous) -> exp.Expr | None:
    arguments = node.expressions
    is_pattern = len(arguments) == 2 and arguments[1].is_string and not arguments[1].name.lstrip("-").isdecimal()
    return call("postgres_substring_by_pattern", *arguments) if is_pattern else None


MISSING_FUNCTIONS: Mapping[str, _Rewrite] = {
    # Without quotes, the rewriter's parser takes the name for an operator.
    "div": lambda node: exp.Anonymous(this=exp.to_identifier("div", quoted=True), expressions=node.expressions),
    "every": _renamed("bool_and"),
    **dict.fromkeys(("json_agg", "jsonb_agg"), _json_aggregate),
    **dict.fromkeys(("json_object_agg", "jsonb_object_agg"), _renamed("json_group_object")),
    **dict.fromkeys(("json_build_array", "jsonb_build_array"), _renamed("json_array")),
    **dict.fromkeys(("json_build_object", "jsonb_build_object"), _renamed("json_object")),
    "jsonb_extract_path": _packed("postgres_json_path", fixed=1),
    "jsonb_extract_path_text": _packed("postgres_json_path_text", fixed=1),
    "num_nulls": _counted(nulls=True),
    "num_nonnulls": _counted(nulls=False),
}

MISSING_FORMS: Mapping[str, _Rewrite] = {
    "#>": _renamed("postgres_json_path"),
    "#>>": _renamed("postgres_json_path_text"),
    "date_trunc": _renamed("postgres_date_trunc", 3),
    "decode": lambda node: _renamed("postgres_decode", 2)(node) if _names_encoding(node) else None,
    "encode": _renamed("postgres_encode", 2),
    "lpad": _padded,
    "rpad": _padded,
    "substring": _substring,
    "to_timestamp": _renamed("postgres_to_timestamp", 2),
}


def _names_encoding(node: exp.Anonymous) -> bool:
    """Tells PostgreSQL's `decode` from DuckDB's, whose second argument says what to do on an error."""
    return any(argument.name.lower() in ("hex", "base64", "escape") for argument in node.expressions[1:])


def rename_missing_functions(tree: exp.Expr) -> None:
    rewrites = {**MISSING_FUNCTIONS, **MISSING_FORMS}
    replace_all(
        tree, exp.Anonymous, lambda node: rewrite(node) if (rewrite := rewrites.get(called_name(node))) else None
    )
