"""A function that returns a set of values becomes `unnest` of one that returns a list, in FROM and in a select list."""

from collections.abc import Mapping

from sqlglot import exp

from policy.postgres.trees import call, called_name, replace_all

SET_FUNCTIONS: Mapping[str, str] = {
    "json_array_elements": "postgres_json_elements",
    "jsonb_array_elements": "postgres_json_elements",
    "json_array_elements_text": "postgres_json_texts",
    "jsonb_array_elements_text": "postgres_json_texts",
    "json_object_keys": "json_keys",
    "jsonb_object_keys": "json_keys",
    "pg_partition_ancestors": "postgres_partition_ancestors",
}

# DuckDB has these too: with another meaning, or not in both places.
UNLIKE_SET_FUNCTIONS: Mapping[str, str] = {
    "generate_series": "generate_series",
    "generate_subscripts": "postgres_subscripts",
    "postgres_vector_subscripts": "postgres_subscripts_from_zero",
    "regexp_matches": "postgres_regexp_matches",
    "regexp_split_to_table": "regexp_split_to_array",
}


def call_missing_set_functions(tree: exp.Expr) -> None:
    replace_all(tree, exp.Anonymous, lambda node: _unnested(node, SET_FUNCTIONS))


def call_unlike_set_functions(tree: exp.Expr) -> None:
    replace_all(tree, exp.Anonymous, lambda node: _unnested(node, UNLIKE_SET_FUNCTIONS))


def _unnested(node: exp.Anonymous, functions: Mapping[str, str]) -> exp.Expr | None:
    name = called_name(node)
    # In FROM, DuckDB's own series streams its rows where a list would hold them all.
    if name not in functions or (name == "generate_series" and isinstance(node.parent, exp.Table | exp.Lateral)):
        return None
    return call("unnest", call(functions[name], *node.expressions))
