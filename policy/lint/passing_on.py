"""Says which expressions give their inputs' values away, so that those count as raw and not as masked."""

from policy.sql.duckdb_trees import Node, called_name, is_a

# These functions return their input values unchanged.
_PASSING_ON = ("any_value", "arbitrary", "array_agg", "first", "last", "list", "max", "min", "unnest")
# These choose among their inputs, put them together, or change only their form, so the values can still be read.
_MAY_PASS_ON = frozenset(
    """
    ->> aggregate apply approx_top_k arg_max arg_max_null arg_max_nulls_last arg_min arg_min_null arg_min_nulls_last
    argmax argmin array_aggr array_aggregate array_append array_apply array_cat array_concat array_distinct array_filter
    array_prepend array_push_back array_push_front array_reduce array_resize array_reverse array_reverse_sort
    array_select array_sort array_to_json array_to_string array_to_string_comma_default array_transform array_value
    array_where array_zip base64 concat concat_ws decode element_at encode fill filter first_value flatten format
    from_json from_json_strict greatest group_concat hex histogram if json json_array json_deep_merge json_extract
    json_extract_path json_extract_path_text json_extract_string json_group_array json_group_object json_insert
    json_merge_patch json_normalize json_object json_pretty json_quote json_replace json_set json_strip_nulls
    json_transform json_transform_strict json_value lag last_value lcase lead least list_aggr list_aggregate
    list_any_value list_append list_apply list_cat list_concat list_distinct list_element list_extract list_filter
    list_first list_histogram list_last list_max list_median list_min list_mode list_pack list_prepend list_reduce
    list_resize list_reverse list_reverse_sort list_select list_sort list_string_agg list_transform list_value
    list_where list_zip listagg lower ltrim map map_concat map_entries map_extract map_extract_value map_from_entries
    map_keys map_values max_by median min_by mode nfc_normalize nth_value nullif printf quantile quantile_disc reduce
    reverse row row_to_json rtrim string_agg strip_accents struct_concat struct_extract struct_extract_at struct_insert
    struct_pack struct_update struct_values switch to_base64 to_hex to_json trim ucase union_extract union_value unlist
    upper url_encode variant_extract variant_extract_string variant_group_array variant_group_object variant_normalize
    ||
    """.split()  # noqa: SIM905
)
_MAY_PASS_ON_KINDS = ("CASE_EXPR", "LAMBDA", "OPERATOR_COALESCE", "OPERATOR_TRY", "OPERATOR_UNPACK")
_PICKING_KINDS = ("ARRAY_CONSTRUCTOR", "ARRAY_EXTRACT", "STRUCT_EXTRACT")


def surely_passes_on(node: Node) -> bool:
    is_unchanged = "class" not in node or is_a(node, "CAST", "COLLATE") or called_name(node) in _PASSING_ON
    return is_unchanged or _picks_columns(node)


def may_pass_on(node: Node) -> bool:
    is_listed = called_name(node) in _MAY_PASS_ON or node.get("type") in (*_MAY_PASS_ON_KINDS, *_PICKING_KINDS)
    return is_listed or surely_passes_on(node)


def _picks_columns(node: Node) -> bool:
    """`* LIKE 'a%'` and its kin are parsed as calls, but test the columns' names and give their values."""
    if node["type"] == "OPERATOR_NOT":
        return _picks_columns(node["children"][0])
    if not is_a(node, "FUNCTION") or len(node["arguments"]) < 2:
        return False
    first = node["arguments"][0]["expression"]
    return is_a(first, "STAR") and not first["columns"]
