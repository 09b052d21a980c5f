"""Every built-in function of the pinned DuckDB, sorted by what a reader of a share may do with it.

A test fails when DuckDB has a function that is on none of these lists. Until someone sorts it, the gate refuses it.
"""

from policy.sql.duckdb_trees import Node, called_name, is_a
from policy.sql.quoting import fold


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These are our own, defined as temporary macros on each connection.
IDENTITY = _names("""
    current_attribute current_email current_user is_role_in_session session_roles session_user user
""")

# Their result depends on their arguments, the clock and the time zone alone.
SCALAR = _names("""
    != !__postfix !~~ !~~* % & && * ** + - ->> / // < <-> << <= <=> <@ = > >= >> @ @> ^ ^@ abs acos acosh add age
    aggregate ago alias apply array_aggr array_aggregate array_append array_apply array_cat array_concat
    array_contains array_cosine_distance array_cosine_similarity array_cross_product array_distance array_distinct
    array_dot_product array_extract array_filter array_grade_up array_has array_has_all array_has_any array_indexof
    array_inner_product array_intersect array_length array_negative_dot_product array_negative_inner_product
    array_pop_back array_pop_front array_position array_prepend array_push_back array_push_front array_reduce
    array_resize array_reverse array_reverse_sort array_select array_slice array_sort array_to_json array_to_string
    array_to_string_comma_default array_transform array_unique array_value array_where array_zip ascii asin asinh
    atan atan2 atanh bar base64 bin binom bit_count bit_length bit_position bitstring bitstring_byte_comparable
    can_cast_implicitly cardinality cast_to_type cbrt ceil ceiling century char_length character_length chr concat
    concat_ws contains cos cosh cot create_sort_key current_date current_localtime current_localtimestamp
    damerau_levenshtein date_add date_diff date_part date_sub date_trunc datediff datepart datesub datetrunc day
    dayname dayofmonth dayofweek dayofyear days_in_month decade decimal_division decode degrees divide editdist3
    element_at encode ends_with enum_code enum_first enum_last enum_range enum_range_boundary epoch epoch_ms
    epoch_ns epoch_us equi_width_bins era even exp factorial fdiv filter flatten floor fmod format format_bytes
    formatreadabledecimalsize formatreadablesize from_base64 from_binary from_hex from_json from_json_strict gamma
    gcd generate_series get_bit get_current_time get_current_timestamp grade_up greatest greatest_common_divisor
    hamming hash hex hive_partition_component hour icu_sort_key if ilike_escape instr invoke is_histogram_other_bin
    isfinite isinf isnan isodow isoyear jaccard jaro_similarity jaro_winkler_similarity json json_array
    json_array_length json_contains json_deep_merge json_exists json_extract json_extract_path
    json_extract_path_text json_extract_string json_insert json_keys json_merge_patch json_merge_patch_diff
    json_normalize json_object json_pretty json_quote json_remove json_replace json_set json_strip_nulls
    json_structure json_transform json_transform_strict json_type json_valid json_value julian last_day lcase lcm
    least least_common_multiple left left_grapheme len length length_grapheme levenshtein lgamma like_escape
    list_aggr list_aggregate list_any_value list_append list_apply list_approx_count_distinct list_avg list_bit_and
    list_bit_or list_bit_xor list_bool_and list_bool_or list_cat list_concat list_contains list_cosine_distance
    list_cosine_similarity list_count list_distance list_distinct list_dot_product list_element list_entropy
    list_extract list_filter list_first list_grade_up list_has list_has_all list_has_any list_histogram list_indexof
    list_inner_product list_intersect list_kurtosis list_kurtosis_pop list_last list_mad list_max list_median
    list_min list_mode list_negative_dot_product list_negative_inner_product list_pack list_position list_prepend
    list_product list_reduce list_resize list_reverse list_reverse_sort list_select list_sem list_skewness
    list_slice list_sort list_stddev_pop list_stddev_samp list_string_agg list_sum list_transform list_unique
    list_value list_var_pop list_var_samp list_where list_zip ln log log10 log2 lower lpad ltrim make_date make_time
    make_timestamp make_timestamp_ms make_timestamp_ns make_timestamptz map map_concat map_contains
    map_contains_entry map_contains_value map_entries map_extract map_extract_value map_from_entries map_keys
    map_values md5 md5_number md5_number_lower md5_number_upper microsecond millennium millisecond minute mismatches
    mod month monthname multiply nanosecond nextafter nfc_normalize normalized_interval not_ilike_escape
    not_like_escape now nullif octet_length ord overlay parse_dirname parse_dirpath parse_filename
    parse_formatted_bytes parse_path path_join pg_size_pretty pg_typeof pi position pow power prefix printf quarter
    radians range reduce regexp_escape regexp_extract regexp_extract_all regexp_full_match regexp_matches
    regexp_replace regexp_split_to_array repeat replace reverse right right_grapheme round round_even roundbankers
    row row_to_json rpad rtrim second set_bit sha1 sha256 sign signbit sin sinh split split_part sqrt st_asbinary
    st_asgeojson st_astext st_aswkb st_aswkt st_crs st_geomfromgeojson st_geomfromwkb st_intersects_extent
    starts_with str_split str_split_regex strftime string_split string_split_regex string_to_array strip_accents
    strlen strpos strptime struct_concat struct_contains struct_extract struct_extract_at struct_has struct_indexof
    struct_insert struct_keys struct_pack struct_position struct_update struct_values substr substring
    substring_grapheme subtract suffix switch tan tanh time_bucket timetz_byte_comparable timezone timezone_hour
    timezone_minute to_base to_base64 to_binary to_centuries to_days to_decades to_hex to_hours to_json
    to_microseconds to_millennia to_milliseconds to_minutes to_months to_quarters to_seconds to_timestamp to_weeks
    to_years today transaction_timestamp translate trim trunc try_strptime typeof ucase unbin unhex unicode
    union_extract union_tag union_value unpivot_list upper url_decode url_encode uuid_extract_timestamp
    uuid_extract_version variant_array_length variant_comparator variant_contains variant_exists variant_extract
    variant_extract_string variant_keys variant_normalize variant_type variant_typeof vertex_extract week weekday
    weekofyear xor year yearweek | || ~ ~~ ~~* ~~~
""")

# This list has the window functions too.
AGGREGATE = _names("""
    any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null arg_max_nulls_last
    arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and bit_or bit_xor bitstring_agg
    bool_and bool_or corr count count_if count_star countif covar_pop covar_samp cume_dist decimal_average
    dense_rank entropy favg fill first first_value fsum geomean geometric_mean group_concat histogram
    histogram_exact json_group_array json_group_object json_group_structure kahan_sum kurtosis kurtosis_pop lag last
    last_value lead list listagg lttb mad max max_by mean median min min_by mode nth_value ntile percent_rank
    product quantile quantile_cont quantile_disc rank rank_dense regr_avgx regr_avgy regr_count regr_intercept
    regr_r2 regr_slope regr_sxx regr_sxy regr_syy reservoir_quantile row_number sem skewness stddev stddev_pop
    stddev_samp string_agg sum sumkahan var_pop var_samp variance variant_group_array variant_group_object wavg
    weighted_avg
""")

# In a select list, these give several rows for one.
ROW_MULTIPLYING = _names("""
    generate_subscripts regexp_split_to_table unlist unnest
""")

# These are allowed in a reader's query, but not in a secure view.
VOLATILE = _names("""
    assert_true error gen_random_uuid pg_sleep random setseed sleep_ms uuid uuidv4 uuidv7
""")

# These table functions read nothing but their arguments and constants.
TABLE = _names("""
    duckdb_keywords generate_series json_each json_tree pg_timezone_names pragma_version range repeat repeat_row
    unnest
""")

ALLOWED = IDENTITY | SCALAR | AGGREGATE | ROW_MULTIPLYING | VOLATILE

# Given no zoned value, these give the same in every time zone. The common ones are enough: a secure view that calls
# any other is read from a slice by whoever is not in UTC.
ZONELESS = IDENTITY | _names("""
    !~~ !~~* % * + - ->> / // abs any_value array_contains array_extract array_slice avg bool_and bool_or ceil concat
    concat_ws contains count count_star date_diff date_part date_trunc day dense_rank ends_with first floor greatest
    hash if instr json_extract json_extract_string least left len length like_escape list_contains list_extract
    list_has_any list_value lower lpad ltrim max md5 min month nullif position prefix quarter rank regexp_extract
    regexp_full_match regexp_matches regexp_replace repeat replace reverse right round row_number rpad rtrim sha1
    sha256 split_part starts_with strftime string_split struct_extract struct_pack substr substring suffix sum to_days
    to_hours to_months to_years trim trunc upper year || ~~ ~~*
""")

# TRY catches only conversion, range and input errors, and these raise no other kind. `timezone` and `like_escape`, for
# two, do. The common ones are enough: a secure view that calls any other before its last filter is read from a slice.
CAUGHT_BY_TRY = IDENTITY | _names("""
    !~~ !~~* % & * + - ->> / // ^@ abs array_contains array_extract array_has array_has_any array_slice
    ceil concat concat_ws contains current_date day ends_with epoch floor greatest hash hour if instr isfinite
    json_extract json_extract_string least left len length list_contains list_extract list_filter list_has list_has_all
    list_has_any list_transform list_value lower ltrim map_extract_value md5 minute month now nullif position prefix
    quarter regexp_extract regexp_full_match regexp_matches regexp_replace replace reverse right round row rtrim sha1
    sha256 split_part starts_with str_split strftime string_split string_to_array strlen strpos struct_extract
    struct_pack substr substring suffix to_days to_hours to_minutes to_months to_seconds to_weeks to_years today trim
    trunc try_strptime upper year | || ~~ ~~*
""")
# The same holds for these, given dates or timestamps and one of these units as a literal.
CAUGHT_ON_DATES = _names("date_diff date_part date_trunc datediff datepart datetrunc dayofweek isodow week")
CAUGHT_UNITS = _names("day hour minute month quarter second week year")
# A cast to one of these raises errors that TRY does not catch.
UNCAUGHT_TYPES = _names("bignum bit bitstring varint")

# These read the clock, as do the bare words in CLOCK_KEYWORDS.
CLOCK = _names("""
    age ago current_date current_localtime current_localtimestamp get_current_time get_current_timestamp now today
    transaction_timestamp
""")
CLOCK_KEYWORDS = _names("current_date current_time current_timestamp localtime localtimestamp")

# Their second argument names types, which DuckDB looks up in any catalog.
TYPED_BY_STRING = _names("""
    from_json from_json_strict json_transform json_transform_strict
""")

# These fail on a NULL anywhere among the items of a vector's lists, those of rows that were filtered out included.
READ_HIDDEN_ITEMS = _names("""
    <-> <=> list_cosine_distance list_cosine_similarity list_distance list_dot_product list_inner_product
    list_negative_dot_product list_negative_inner_product
""")

# These are refused, since they read the engine's settings or catalogs. Clients get ours in their place.
SESSION = _names("""
    col_description current_catalog current_connection_id current_database current_query current_query_id
    current_role current_schema current_schemas current_setting current_transaction_id format_pg_type format_type
    getvariable has_any_column_privilege has_column_privilege has_database_privilege
    has_foreign_data_wrapper_privilege has_function_privilege has_language_privilege has_schema_privilege
    has_sequence_privilege has_server_privilege has_table_privilege has_tablespace_privilege in_search_path
    inet_client_addr inet_client_port inet_server_addr inet_server_port map_to_pg_oid map_type_id_to_pg_oid
    obj_description pg_collation_is_visible pg_conf_load_time pg_conversion_is_visible pg_function_is_visible
    pg_get_constraintdef pg_get_expr pg_get_viewdef pg_has_role pg_is_other_temp_schema pg_my_temp_schema
    pg_opclass_is_visible pg_operator_is_visible pg_opfamily_is_visible pg_postmaster_start_time pg_table_is_visible
    pg_ts_config_is_visible pg_ts_dict_is_visible pg_ts_parser_is_visible pg_ts_template_is_visible
    pg_type_is_visible shobj_description txid_current version
""")

# These are refused, since they write, reach other catalogs, show statistics, or trust their input.
INTERNAL = _names("""
    combine combine_aggr constant_or_null currval finalize get_block_size get_type index_key
    json_copy_strftime_if_date json_copy_strftime_if_timestamp json_deserialize_sql json_serialize_plan
    json_serialize_sql make_type nextval parse_duckdb_log_message remap_struct replace_type setval st_setcrs stats
    sum_no_overflow to_aggregate_state variant_bytes_to_variant variant_to_parquet_variant vector_type write_log
""")

INTERNAL_PREFIXES = ("__", "collate_", "icu_collate_")

# These are refused, since they read files, catalogs or the engine's state, or run SQL from a string.
REFUSED_TABLE = _names("""
    add_grammar_extension arrow_scan arrow_scan_dumb checkpoint create_external_resource
    deregister_external_resource destroy_external_resource disable_logging disable_profiling
    duckdb_approx_database_count duckdb_available_metrics duckdb_columns duckdb_connection_count duckdb_constraints
    duckdb_coordinate_systems duckdb_databases duckdb_dependencies duckdb_dialects duckdb_eviction_queues
    duckdb_extension_repositories duckdb_extensions duckdb_external_file_cache duckdb_external_resource_types
    duckdb_external_resources duckdb_functions duckdb_grammar_extensions duckdb_indexes duckdb_live_query_metrics
    duckdb_log_contexts duckdb_logs duckdb_logs_parsed duckdb_memory duckdb_optimizers duckdb_prepared_statements
    duckdb_profiling_settings duckdb_schemas duckdb_secret_type_parameters duckdb_secret_types duckdb_secrets
    duckdb_sequences duckdb_settings duckdb_table_sample duckdb_tables duckdb_temporary_files duckdb_triggers
    duckdb_types duckdb_variables duckdb_views enable_logging enable_profiling force_checkpoint glob histogram
    histogram_values icu_calendar_names json_execute_serialized_sql pandas_scan parquet_bloom_probe
    parquet_file_metadata parquet_full_metadata parquet_kv_metadata parquet_metadata parquet_page_index parquet_scan
    parquet_schema pragma_collations pragma_database_size pragma_metadata_info pragma_platform pragma_show
    pragma_storage_info pragma_table_info pragma_user_agent python_arrow_scan python_map_function query query_table
    read_blob read_csv read_csv_auto read_duckdb read_json read_json_auto read_json_objects read_json_objects_auto
    read_ndjson read_ndjson_auto read_ndjson_objects read_parquet read_single_csv_file read_single_json_file
    read_single_parquet_file read_text register_external_resource register_external_resource_type
    remove_grammar_extension seq_scan sniff_csv summary test_all_types test_vector_types truncate_duckdb_logs
    which_secret
""")

# These are the built-in types, except `type`, whose values name other types.
TYPES = _names("""
    array bigint bignum binary bit bitstring blob bool boolean bpchar bytea char date datetime dec decimal double
    enum float float4 float8 geometry guid hugeint int int1 int128 int16 int2 int32 int4 int64 int8 integer integral
    interval json list logical long map null numeric nvarchar oid real row short signed smallint string struct text
    time time_ns timestamp timestamp_ms timestamp_ns timestamp_s timestamp_us timestamptz timestamptz_ns timetz
    tinyint tuple ubigint uhugeint uint128 uint16 uint32 uint64 uint8 uinteger union usmallint utinyint uuid
    varbinary varchar variant varint
""") | {"time with time zone", "timestamp with time zone"}


def is_refused(name: str) -> bool:
    return name in SESSION or name in INTERNAL or name.startswith(INTERNAL_PREFIXES)


def reads_clock(node: Node) -> bool:
    is_keyword = is_a(node, "COLUMN_REF") and fold(node["column_names"][-1]) in CLOCK_KEYWORDS
    return is_keyword or called_name(node) in CLOCK
