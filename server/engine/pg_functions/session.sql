-- Functions that report on the connection, its settings and its privileges.

CREATE MACRO version() AS @version_text();
CREATE MACRO current_database() AS @database_name();
CREATE MACRO current_catalog() AS @database_name();
CREATE MACRO current_role() AS @user_name();
CREATE MACRO getpgusername() AS @user_name();
CREATE MACRO current_schema() AS @path()[1];
CREATE MACRO current_schemas(implicit) AS CASE
    WHEN implicit::BOOLEAN AND NOT list_contains(@path(), 'pg_catalog') THEN list_concat(['pg_catalog'], @path())
    ELSE @path()
END;
CREATE MACRO pg_backend_pid() AS @process_id();

CREATE MACRO current_setting(name, missing_ok := false) AS coalesce(
    @settings()[lower(name::VARCHAR)],
    CASE WHEN NOT missing_ok::BOOLEAN AND name IS NOT NULL
        THEN error('unrecognized configuration parameter "' || name || '"')
    END
);

-- A query cannot change the session. asyncpg turns `jit` off and on around its type lookup, and there is none to turn.
CREATE MACRO set_config(name, value, is_local) AS CASE
    WHEN name = 'jit' THEN value::VARCHAR
    WHEN @current_setting(name) = value::VARCHAR THEN value::VARCHAR
    ELSE error('set_config cannot change "' || name || '": use SET')
END;

CREATE MACRO pg_client_encoding() AS 'UTF8';
CREATE MACRO getdatabaseencoding() AS 'UTF8';
CREATE MACRO pg_encoding_to_char(encoding) AS CASE encoding WHEN 6 THEN 'UTF8' WHEN 0 THEN 'SQL_ASCII' ELSE '' END;
CREATE MACRO pg_char_to_encoding(name) AS CASE upper(name) WHEN 'UTF8' THEN 6 WHEN 'SQL_ASCII' THEN 0 ELSE -1 END;
CREATE MACRO pg_is_in_recovery() AS false;
CREATE MACRO pg_my_temp_schema() AS coalesce(@schema_oid('pg_temp'), 0)::UINTEGER;
CREATE MACRO pg_is_other_temp_schema(id) AS false;
CREATE MACRO inet_client_addr() AS (SELECT client_addr FROM @pg_stat_activity WHERE pid = @process_id());
CREATE MACRO inet_client_port() AS NULL::INTEGER;
CREATE MACRO inet_server_addr() AS NULL::VARCHAR;
CREATE MACRO inet_server_port() AS NULL::INTEGER;

-- No connection can take an advisory lock, so none is ever left to release. asyncpg's pool calls this on each reset.
CREATE MACRO pg_advisory_unlock_all() AS '';

CREATE MACRO has_table_privilege
    (relation, privileges) AS @is_granted_on_table(@user_name(), relation, privileges),
    (who, relation, privileges) AS @is_granted_on_table(who, relation, privileges);
CREATE MACRO has_any_column_privilege
    (relation, privileges) AS @is_granted_on_table(@user_name(), relation, privileges),
    (who, relation, privileges) AS @is_granted_on_table(who, relation, privileges);
CREATE MACRO has_sequence_privilege
    (relation, privileges) AS @is_granted_on_table(@user_name(), relation, privileges),
    (who, relation, privileges) AS @is_granted_on_table(who, relation, privileges);
CREATE MACRO has_column_privilege
    (relation, attribute, privileges) AS @is_granted_on_column(@user_name(), relation, attribute, privileges),
    (who, relation, attribute, privileges) AS @is_granted_on_column(who, relation, attribute, privileges);
CREATE MACRO has_schema_privilege
    (namespace, privileges) AS @is_granted_on_schema(@user_name(), namespace, privileges),
    (who, namespace, privileges) AS @is_granted_on_schema(who, namespace, privileges);
CREATE MACRO has_database_privilege
    (wanted, privileges) AS @is_granted_on_database(@user_name(), wanted, privileges),
    (who, wanted, privileges) AS @is_granted_on_database(who, wanted, privileges);
CREATE MACRO has_function_privilege
    (id, privileges) AS @is_granted_on_function(@user_name(), id, privileges),
    (who, id, privileges) AS @is_granted_on_function(who, id, privileges);
CREATE MACRO has_type_privilege
    (id, privileges) AS @is_granted_on_type(@user_name(), id, privileges),
    (who, id, privileges) AS @is_granted_on_type(who, id, privileges);
CREATE MACRO has_tablespace_privilege(id, privileges) AS false, (who, id, privileges) AS false;
CREATE MACRO has_language_privilege(id, privileges) AS false, (who, id, privileges) AS false;
CREATE MACRO has_server_privilege(id, privileges) AS false, (who, id, privileges) AS false;
CREATE MACRO has_foreign_data_wrapper_privilege(id, privileges) AS false, (who, id, privileges) AS false;
CREATE MACRO has_parameter_privilege(name, privileges) AS false, (who, name, privileges) AS false;

-- This agrees with `pg_class.relrowsecurity`. Whether a share filters a table is not told.
CREATE MACRO row_security_active(relation) AS CASE WHEN @regclassin(relation) IS NOT NULL THEN false END;

CREATE MACRO makeaclitem(grantee, grantor, privilege, is_grantable) AS
    CASE WHEN grantee = 0 THEN '' ELSE @regroleout(grantee) END || '=' || @privilege_letter(privilege)
    || CASE WHEN is_grantable THEN '*' WHEN NOT is_grantable THEN '' END || '/' || @regroleout(grantor);

-- Clients ask this to learn whether the user owns an object. `is_role_in_session` tells of granted roles.
CREATE MACRO pg_has_role
    (role, privileges) AS role::VARCHAR IN (@user_name(), @user_oid()::VARCHAR),
    (who, role, privileges) AS CASE
        WHEN who::VARCHAR IN (@user_name(), @user_oid()::VARCHAR)
        THEN role::VARCHAR IN (@user_name(), @user_oid()::VARCHAR)
    END;
