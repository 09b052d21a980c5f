"""Translates uses of the system tables' `int2vector` and `oidvector` columns, such as `pg_index.indkey`.

They are stored as the text that clients expect to receive (`1 3`), and become lists where a query uses them as arrays.
Their subscripts start at 0.
"""

from sqlglot import exp

from policy.postgres.trees import call, called_name, outermost_parentheses, replace, written_type
from policy.sql.quoting import fold

VECTOR_COLUMNS = frozenset(
    {"indkey", "indoption", "indclass", "indcollation", "proargtypes", "tgattr", "stxkeys", "prattrs"}
    | {"partattrs", "partclass", "partcollation"}
)
_ARRAY_FUNCTIONS = frozenset(
    {"unnest", "generate_subscripts", "_pg_expandarray", "cardinality", "array_length", "array_to_string"}
)
_SUBSCRIPT_FUNCTIONS = frozenset({"array_lower", "array_upper", "array_position"})


def read_vectors(tree: exp.Expr) -> None:
    names = set(VECTOR_COLUMNS)
    # pgJDBC passes `indoption` out of a subquery under another name.
    for alias in reversed(list(tree.find_all(exp.Alias))):
        if isinstance(alias.this, exp.Column) and fold(alias.this.name) in names:
            names.add(fold(alias.alias))
    for column in list(tree.find_all(exp.Column)):
        if fold(column.name) in names:
            _read(column)


def _read(column: exp.Column) -> None:
    operand = outermost_parentheses(column)
    parent = operand.parent
    if parent is not None and written_type(parent).endswith("[]"):
        _shift_subscripts(outermost_parentheses(parent))  # A cast to an array keeps the bounds.
    elif (
        isinstance(parent, exp.Any | exp.All | exp.ArrayContainsAll | exp.ArrayContainedBy | exp.ArrayOverlaps)
        or (isinstance(parent, exp.Anonymous) and fold(parent.name) in _ARRAY_FUNCTIONS | _SUBSCRIPT_FUNCTIONS)
        or (isinstance(parent, exp.Bracket) and operand.arg_key == "this")
    ):
        _shift_subscripts(operand)
    else:
        return
    replace(column, lambda vector: call("postgres_vector", vector))


def _shift_subscripts(vector: exp.Expr) -> None:
    parent = vector.parent
    if isinstance(parent, exp.Bracket) and vector.arg_key == "this":
        for subscript in list(parent.expressions):
            for bound in list(subscript.iter_expressions()) if isinstance(subscript, exp.Slice) else [subscript]:
                replace(bound, lambda at: exp.Add(this=exp.Paren(this=at), expression=exp.Literal.number(1)))
    elif parent is not None and vector.index == 0:
        if called_name(parent) == "generate_subscripts":
            parent.set("this", "postgres_vector_subscripts")
        elif called_name(parent) in _SUBSCRIPT_FUNCTIONS:
            replace(parent, lambda at: exp.Paren(this=exp.Sub(this=at, expression=exp.Literal.number(1))))
