-- Conversions between names and OIDs. The translator turns the casts to `regclass` and its kin into these calls.

CREATE MACRO to_regclass(name) AS @relation_oid(@name_key(name));
CREATE MACRO to_regproc(name) AS @function_oid(@name_key(name));
CREATE MACRO to_regprocedure(name) AS @to_regproc(split_part(name::VARCHAR, '(', 1));
CREATE MACRO to_regnamespace(name) AS @schema_oid(@name_key(name));
CREATE MACRO to_regrole(name) AS @role_oid(@name_key(name));
CREATE MACRO to_regcollation(name) AS CASE replace(name::VARCHAR, 'pg_catalog.', '')
    WHEN '"default"' THEN 100 WHEN '"C"' THEN 950 WHEN '"POSIX"' THEN 951
END::UINTEGER;
CREATE MACRO to_regtype(name) AS coalesce(
    @type_oid(lower(trim(regexp_replace(name::VARCHAR, '\s*\([\d, ]+\)', '')))),
    @type_oid(@name_key(name))
);

CREATE MACRO regclassin(name) AS @oid_or_error(name, @to_regclass(name), 'relation');
CREATE MACRO regprocin(name) AS @oid_or_error(nullif(name, '-'), @to_regproc(name), 'function');
CREATE MACRO regprocedurein(name) AS @oid_or_error(name, @to_regprocedure(name), 'function');
CREATE MACRO regnamespacein(name) AS @oid_or_error(name, @to_regnamespace(name), 'schema');
CREATE MACRO regrolein(name) AS @oid_or_error(name, @to_regrole(name), 'role');
CREATE MACRO regcollationin(name) AS @oid_or_error(name, @to_regcollation(name), 'collation');
CREATE MACRO regtypein(name) AS @oid_or_error(name, @to_regtype(name), 'type');

CREATE MACRO regclassout(id) AS @name_or_number(id, @relation_name(id));
CREATE MACRO regprocout(id) AS @name_or_number(id, @function_name(id));
CREATE MACRO regprocedureout(id) AS
    @name_or_number(id, @function_name(id) || '(' || replace(@function_texts(id)[2], ', ', ',') || ')');
CREATE MACRO regnamespaceout(id) AS @name_or_number(id, @quote_ident(@schema_name(id)));
CREATE MACRO regroleout(id) AS @name_or_number(id, @quote_ident(@role_name(id)));
CREATE MACRO regtypeout(id) AS @name_or_number(id, @type_name(id));
CREATE MACRO regcollationout(id) AS
    @name_or_number(id, CASE id WHEN 100 THEN '"default"' WHEN 950 THEN '"C"' WHEN 951 THEN '"POSIX"' END);

-- No operator is listed, so only a number stands for one.
CREATE MACRO regoperin(name) AS @oid_or_error(name, NULL, 'operator');
CREATE MACRO regoperatorin(name) AS @regoperin(name);
CREATE MACRO regoperout(id) AS id::VARCHAR;
CREATE MACRO regoperatorout(id) AS id::VARCHAR;

CREATE MACRO format_type(id, modifier) AS CASE
    WHEN id::UINTEGER = 0 THEN '-'
    WHEN id IS NOT NULL THEN @type_modifier(coalesce(@type_name(id), '???'), modifier::INTEGER)
END;

CREATE MACRO pg_typeof(value) AS coalesce(
    @plain_types()[regexp_replace(typeof(value), '(?s)\(.*\)|\[\d*\]', '', 'g')],
    CASE WHEN typeof(value) = '"NULL"' THEN 'unknown' ELSE 'text' END
) || CASE WHEN typeof(value) LIKE '%]' THEN '[]' ELSE '' END;

CREATE MACRO pg_get_userbyid(id) AS coalesce(@role_name(id), 'unknown (OID=' || id || ')');

CREATE MACRO pg_table_is_visible(id) AS @relation_is_on_path(id);
CREATE MACRO pg_type_is_visible(id) AS @type_is_on_path(id);
CREATE MACRO pg_function_is_visible(id) AS @function_is_on_path(id);
-- Whatever there is of these kinds is in pg_catalog, which is always on the path.
CREATE MACRO pg_collation_is_visible(id) AS id IS NOT NULL;
CREATE MACRO pg_conversion_is_visible(id) AS id IS NOT NULL;
CREATE MACRO pg_opclass_is_visible(id) AS id IS NOT NULL;
CREATE MACRO pg_operator_is_visible(id) AS id IS NOT NULL;
CREATE MACRO pg_opfamily_is_visible(id) AS id IS NOT NULL;
CREATE MACRO pg_statistics_obj_is_visible(id) AS id IS NOT NULL;
CREATE MACRO pg_ts_config_is_visible(id) AS id IS NOT NULL;
CREATE MACRO pg_ts_dict_is_visible(id) AS id IS NOT NULL;
CREATE MACRO pg_ts_parser_is_visible(id) AS id IS NOT NULL;
CREATE MACRO pg_ts_template_is_visible(id) AS id IS NOT NULL;

-- Turns an array of OIDs into an array of names.
CREATE MACRO postgres_reg_names(ids, kind) AS (
    SELECT list(
        CASE kind
            WHEN 'regclass' THEN @regclassout(id$) WHEN 'regtype' THEN @regtypeout(id$)
            WHEN 'regrole' THEN @regroleout(id$) WHEN 'regnamespace' THEN @regnamespaceout(id$)
            WHEN 'regcollation' THEN @regcollationout(id$)
            ELSE @regprocout(id$)
        END ORDER BY n$
    )
    FROM (SELECT unnest(ids) AS id$, unnest(range(len(ids))) AS n$)
);

-- pgAdmin calls these two.
CREATE MACRO oidvectortypes(vector) AS CASE WHEN vector IS NOT NULL
    THEN coalesce(array_to_string(@postgres_reg_names(@postgres_vector(vector), 'regtype'), ', '), '')
END;
CREATE MACRO bpchar(value) AS value::VARCHAR;
