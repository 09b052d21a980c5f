-- Helpers for the `has_*_privilege` functions.

-- A reader may read all of a visible object, and only the owner may do more. Other users' privileges are NULL.
CREATE MACRO is_granted(who, found, privileges, to_readers) AS CASE
    WHEN found IS NOT NULL AND who::VARCHAR IN (@user_name(), @user_oid()::VARCHAR)
    THEN @is_writable() OR regexp_matches(privileges::VARCHAR, '(^|,)\s*(' || to_readers || ')\s*(,|$)', 'i')
END;

CREATE MACRO is_granted_on_table(who, relation, privileges) AS
    @is_granted(who, @relation_name(@regclassin(relation)), privileges, 'select');

CREATE MACRO is_granted_on_column(who, relation, attribute, privileges) AS CASE
    WHEN @column_exists(@regclassin(relation) || ' ' || @fold(attribute::VARCHAR))
        THEN @is_granted(who, true, privileges, 'select')
    WHEN typeof(attribute) = 'VARCHAR' AND @relation_name(@regclassin(relation)) IS NOT NULL
        THEN error(
            'column "' || attribute || '" of relation "' || @regclassout(@regclassin(relation)) || '" does not exist'
        )
END;

CREATE MACRO is_granted_on_schema(who, namespace, privileges) AS @is_granted(
    who,
    @schema_name(@oid_or_error(namespace, @schema_oid(@fold(namespace::VARCHAR)), 'schema')),
    privileges,
    'usage'
);

CREATE MACRO is_granted_on_database(who, wanted, privileges) AS @is_granted(
    who,
    @connectable_name(@oid_or_error(wanted, @connectable_oid(@fold(wanted::VARCHAR)), 'database')),
    privileges,
    'connect'
);
