-- Functions that describe the objects in the system tables.

CREATE MACRO obj_description(id, catalog := NULL) AS @comment_on(id::UINTEGER || ' 0');
CREATE MACRO col_description(id, number) AS @comment_on(id::UINTEGER || ' ' || number);

-- The system tables hold an expression as its text, where PostgreSQL holds a tree.
CREATE MACRO pg_get_expr(expression, relation, pretty := false) AS expression::VARCHAR;
CREATE MACRO pg_get_viewdef(id, pretty := false) AS
    CASE WHEN @regclassin(id) IS NOT NULL THEN @view_text(@relation_number(id)) END;
CREATE MACRO pg_get_ruledef(id, pretty := false) AS @rule_text(id);
CREATE MACRO pg_get_constraintdef(id, pretty := false) AS @constraint_texts(id)[CASE WHEN pretty THEN 2 ELSE 1 END];
CREATE MACRO pg_get_indexdef(id, number := 0, pretty := false) AS
    coalesce(@index_texts(id)[number + 1], CASE WHEN number = 0 THEN NULL ELSE '' END);
CREATE MACRO pg_get_function_arguments(id) AS @function_texts(id)[1];
CREATE MACRO pg_get_function_identity_arguments(id) AS @function_texts(id)[2];
CREATE MACRO pg_get_function_result(id) AS @function_texts(id)[3];
CREATE MACRO pg_get_functiondef(id) AS @function_texts(id)[4];

-- There are no objects of these kinds, and PostgreSQL answers NULL for an OID that names none.
CREATE MACRO shobj_description(id, catalog) AS NULL::VARCHAR;
CREATE MACRO pg_get_function_sqlbody(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_partkeydef(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_partition_constraintdef(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_triggerdef(id, pretty := false) AS NULL::VARCHAR;
CREATE MACRO pg_get_statisticsobjdef(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_statisticsobjdef_columns(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_serial_sequence(relation, attribute) AS NULL::VARCHAR;
CREATE MACRO postgres_partition_ancestors(id) AS []::UINTEGER[];
CREATE MACRO pg_partition_root(id) AS NULL::VARCHAR;
CREATE MACRO pg_partition_tree(id) AS TABLE
    SELECT 0::UINTEGER AS relid, 0::UINTEGER AS parentrelid, false AS isleaf, 0 AS level WHERE false;
CREATE MACRO pg_collation_actual_version(id) AS NULL::VARCHAR;
CREATE MACRO pg_database_collation_actual_version(id) AS NULL::VARCHAR;
CREATE MACRO pg_relation_is_publishable(id) AS false;
CREATE MACRO pg_tablespace_location(id) AS '';

-- A size would tell of hidden rows, so every size is unknown.
CREATE MACRO pg_relation_size(id, fork := 'main') AS NULL::BIGINT;
CREATE MACRO pg_table_size(id) AS NULL::BIGINT;
CREATE MACRO pg_indexes_size(id) AS NULL::BIGINT;
CREATE MACRO pg_total_relation_size(id) AS NULL::BIGINT;
CREATE MACRO pg_database_size(id) AS NULL::BIGINT;
CREATE MACRO pg_tablespace_size(id) AS NULL::BIGINT;
CREATE MACRO pg_stat_get_numscans(id) AS NULL::BIGINT;
CREATE MACRO pg_stat_get_live_tuples(id) AS NULL::BIGINT;
CREATE MACRO pg_column_size(value) AS CASE WHEN value IS NULL THEN NULL::INTEGER END;

-- A table has no file of its own, and no value is compressed by itself.
CREATE MACRO pg_relation_filepath(id) AS NULL::VARCHAR;
CREATE MACRO pg_relation_filenode(id) AS NULL::UINTEGER;
CREATE MACRO pg_filenode_relation(tablespace, filenode) AS NULL::VARCHAR;
CREATE MACRO pg_column_compression(value) AS CASE WHEN value IS NULL THEN NULL::VARCHAR END;

-- Every index is listed as an ascending B-tree, and has the properties of one.
CREATE MACRO pg_indexam_has_property(id, property) AS CASE WHEN id::UINTEGER = 403 THEN
    @has_property(property, ['can_order', 'can_unique', 'can_multi_col', 'can_exclude', 'can_include'], [])
END;
CREATE MACRO pg_index_has_property(id, property) AS CASE WHEN @index_texts(@regclassin(id)) IS NOT NULL THEN
    @has_property(property, ['clusterable', 'index_scan', 'bitmap_scan', 'backward_scan'], [])
END;
CREATE MACRO pg_index_column_has_property(id, number, property) AS CASE
    WHEN number BETWEEN 1 AND len(@index_texts(@regclassin(id))) - 1 THEN @has_property(
        property,
        ['asc', 'nulls_last', 'orderable', 'returnable', 'search_array', 'search_nulls'],
        ['desc', 'nulls_first', 'distance_orderable']
    )
END;

CREATE MACRO pg_describe_object(catalog, id, number) AS @object_texts(@object_key(catalog, id, number))[5];
CREATE MACRO pg_identify_object(catalog, id, number) AS list_transform(
    [@object_texts(@object_key(catalog, id, number))],
    lambda t$: {type: t$[1], schema: t$[2], name: t$[3], identity: t$[4]}
)[1];
CREATE MACRO pg_identify_object(catalog, id, number) AS TABLE
    SELECT unnest(o$) FROM (SELECT @pg_identify_object(catalog, id, number) AS o$);

-- DuckDB numbers the rows that an open transaction has added from 36028797018960000.
CREATE MACRO postgres_ctid(number) AS
    list_transform([number % 36028797018960000], lambda n$: '(' || n$ // 256 || ',' || (n$ % 256 + 1) || ')')[1];

CREATE MACRO pg_get_keywords() AS TABLE FROM @keywords;

CREATE MACRO pg_options_to_table(options) AS TABLE
    SELECT split_part(o$, '=', 1) AS option_name, nullif(regexp_extract(o$, '(?s)=(.*)', 1), '') AS option_value
    FROM unnest(options::VARCHAR[]) AS t$(o$);

-- Every ACL in the system tables is NULL, which stands for the defaults and explodes to no rows.
CREATE MACRO acldefault(kind, owner) AS NULL::VARCHAR[];
CREATE MACRO aclexplode(acl) AS
    unnest([]::STRUCT(grantor UINTEGER, grantee UINTEGER, privilege_type VARCHAR, is_grantable BOOLEAN)[]);
CREATE MACRO aclexplode(acl) AS TABLE SELECT unnest(e$) FROM (SELECT @aclexplode(acl) AS e$);

CREATE MACRO _pg_expandarray(items) AS unnest(list_transform(items, lambda x$, n$: {x: x$, n: n$::INTEGER}));
CREATE MACRO _pg_expandarray(items) AS TABLE
    SELECT x$ AS x, n$::INTEGER AS n FROM unnest(items) WITH ORDINALITY AS t$(x$, n$);
CREATE MACRO _pg_truetypid(attribute, kind) AS
    CASE WHEN kind.typtype = 'd' THEN kind.typbasetype ELSE attribute.atttypid END;
CREATE MACRO _pg_truetypmod(attribute, kind) AS
    CASE WHEN kind.typtype = 'd' THEN kind.typtypmod ELSE attribute.atttypmod END;
CREATE MACRO _pg_char_max_length(id, modifier) AS
    CASE WHEN modifier = -1 THEN NULL WHEN id IN (1042, 1043) THEN modifier - 4
    WHEN id IN (1560, 1562) THEN modifier END;
CREATE MACRO _pg_numeric_precision(id, modifier) AS CASE id
    WHEN 21 THEN 16 WHEN 23 THEN 32 WHEN 20 THEN 64 WHEN 700 THEN 24 WHEN 701 THEN 53
    WHEN 1700 THEN (nullif(modifier, -1) - 4) >> 16
END;
CREATE MACRO _pg_numeric_scale(id, modifier) AS
    CASE WHEN id IN (20, 21, 23) THEN 0 WHEN id = 1700 THEN (nullif(modifier, -1) - 4) & 65535 END;
CREATE MACRO _pg_datetime_precision(id, modifier) AS
    CASE WHEN id = 1082 THEN 0 WHEN id IN (1083, 1114, 1184, 1186, 1266) THEN coalesce(nullif(modifier, -1), 6) END;

CREATE VIEW pg_timezone_names AS SELECT name, abbrev, utc_offset, is_dst FROM system.main.pg_timezone_names();

-- The lookup is a row of its own, so that a missing table fails although no column joins it.
CREATE MACRO pragma_table_info(wanted) AS TABLE
    SELECT (c.column_index - 1)::INTEGER AS cid, c.column_name AS name, c.data_type AS type,
        NOT c.is_nullable AS "notnull", c.column_default AS dflt_value,
        coalesce(list_contains(k.constraint_column_names, c.column_name), false) AS pk
    FROM (
        SELECT coalesce(@table_place(@name_key(wanted)), error('relation "' || wanted || '" does not exist')) AS place
    ) AS t
    LEFT JOIN @duckdb_columns AS c ON [c.database_name, c.schema_name, c.table_name] = t.place
    LEFT JOIN @duckdb_constraints AS k
        ON k.database_oid = c.database_oid AND k.table_oid = c.table_oid AND k.constraint_type = 'PRIMARY KEY'
    WHERE c.column_index IS NOT NULL OR t.place IS NULL
    ORDER BY cid;
