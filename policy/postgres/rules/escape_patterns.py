"""In PostgreSQL a backslash escapes in LIKE, and SIMILAR TO has the wildcards of LIKE. In DuckDB neither holds."""

from sqlglot import exp

from policy.postgres.trees import call, replace_all


def escape_patterns(tree: exp.Expr) -> None:
    replace_all(tree, exp.Like, _escaped)
    replace_all(tree, exp.ILike, _escaped)
    replace_all(tree, exp.Escape, _similar_with_escape)
    replace_all(tree, exp.RegexpFullMatch, lambda match: _similar(match, exp.Literal.string("\\")))


def _escaped(like: exp.Like | exp.ILike) -> exp.Expr | None:
    pattern = like.expression
    # Without ESCAPE, DuckDB can turn a constant pattern into a prefix search.
    if isinstance(like.parent, exp.Escape) or (pattern.is_string and "\\" not in pattern.name):
        return None
    return exp.Escape(this=like, expression=exp.Literal.string("\\"))


def _similar_with_escape(escape: exp.Escape) -> exp.Expr | None:
    return _similar(escape.this, escape.expression) if isinstance(escape.this, exp.RegexpFullMatch) else None


def _similar(match: exp.RegexpFullMatch, escape: exp.Expr) -> exp.Expr:
    return call("regexp_matches", match.this, call("similar_to_escape", match.expression, escape))
