-- Helpers for the `has_*_privilege` functions.

-- A reader may read all of a visible object, and only the owner may do more. Other users' privileges are NULL.
CREATE MACRO is_granted(who, found, privileges, to_readers) AS CASE
    WHEN found IS NOT NULL AND who::VARCHAR IN (@user_name(), @user_oid()::VARCHAR)
    THEN @is_writable() OR regexp_matches(privileges::VARCHAR, '(^|,)\s*(' || to_readers || ')\s*(,|$)', 'i')
END;

CREATE MACRO found_relation(relation) AS
    @found_or_error(relation, @relation_name(@number_in(relation)), @to_regclass(relation), 'relation');

CREATE MACRO is_granted_on_table(who, relation, privileges) AS
    @is_granted(who, @found_relation(relation), privileges, 'select');

CREATE MACRO is_granted_on_column(who, relation, attribute, privileges) AS CASE
    WHEN @column_exists(@relation_number(relation) || ' ' || @fold(attribute::VARCHAR))
        THEN @is_granted(who, true, privileges, 'select')
    WHEN @found_relation(relation) IS NULL THEN NULL
    WHEN typeof(attribute) = 'VARCHAR' THEN error(
        'column "' || attribute || '" of relation "' || @regclassout(@relation_number(relation)) || '" does not exist'
    )
END;

CREATE MACRO is_granted_on_schema(who, namespace, privileges) AS @is_granted(
    who,
    @found_or_error(namespace, @schema_name(@number_in(namespace)), @schema_oid(@fold(namespace::VARCHAR)), 'schema'),
    privileges,
    'usage'
);

CREATE MACRO is_granted_on_database(who, wanted, privileges) AS @is_granted(
    who,
    @found_or_error(
        wanted, @connectable_name(@number_in(wanted)), @connectable_oid(@fold(wanted::VARCHAR)), 'database'
    ),
    privileges,
    'connect'
);

CREATE MACRO is_granted_on_function(who, id, privileges) AS @is_granted(
    who, @found_or_error(id, @function_name(@number_in(id)), @to_regprocedure(id), 'function'), privileges, 'execute'
);

CREATE MACRO is_granted_on_type(who, id, privileges) AS
    @is_granted(who, @found_or_error(id, @type_name(@number_in(id)), @to_regtype(id), 'type'), privileges, 'usage');

CREATE MACRO privilege_letter(name) AS coalesce(
    'arwdDxtXUCTcsA'[list_position(
        ['insert', 'select', 'update', 'delete', 'truncate', 'references', 'trigger', 'execute', 'usage', 'create',
            'temporary', 'connect', 'set', 'alter system'],
        lower(name)
    )],
    CASE WHEN name IS NOT NULL THEN error('unrecognized privilege type: "' || name || '"') END
);
