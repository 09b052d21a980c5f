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


def call_missing_set_functions(tree: exp.Expr) -> None:
    replace_all(tree, exp.Anonymous, _unnested)


def _unnested(node: exp.Anonymous) -> exp.Expr | None:
    name = called_name(node)
    return call("unnest", call(SET_FUNCTIONS[name], *node.expressions)) if name in SET_FUNCTIONS else None
