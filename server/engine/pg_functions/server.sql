-- Functions that report on the server. `pg_catalog/refused_functions.py` lists those that have no answer here.

-- The configuration is read once, at the start.
CREATE MACRO pg_postmaster_start_time() AS @start_time();
CREATE MACRO pg_conf_load_time() AS @start_time();
CREATE MACRO pg_jit_available() AS false;
CREATE MACRO pg_trigger_depth() AS 0;

-- These are the functions behind PostgreSQL's views, which pgAdmin and psql call directly.
CREATE MACRO pg_show_all_settings() AS TABLE FROM @pg_settings;
CREATE MACRO pg_available_extensions() AS TABLE SELECT name, default_version, comment FROM @pg_available_extensions;
CREATE MACRO pg_available_extension_versions() AS TABLE
    SELECT * EXCLUDE (installed) FROM @pg_available_extension_versions;

CREATE MACRO pg_settings_get_flags(name) AS CASE WHEN @current_setting(name, true) IS NOT NULL THEN []::VARCHAR[] END;

-- No connection waits for another's lock, listens on a channel, or holds an advisory lock.
CREATE MACRO pg_blocking_pids(pid) AS []::INTEGER[];
CREATE MACRO pg_safe_snapshot_blocking_pids(pid) AS []::INTEGER[];
CREATE MACRO pg_listening_channels() AS unnest([]::VARCHAR[]);
CREATE MACRO pg_listening_channels() AS TABLE FROM unnest([]::VARCHAR[]) AS t$(pg_listening_channels);
CREATE MACRO pg_notification_queue_usage() AS 0::DOUBLE;
CREATE MACRO pg_advisory_unlock(key, second_key := NULL) AS false;
CREATE MACRO pg_advisory_unlock_shared(key, second_key := NULL) AS false;

-- A transaction's number would tell how much others have written, so it is unknown. DataGrip then reads the whole
-- catalog, as it does on a standby. As in PostgreSQL, the permanent numbers 0 to 2 are older than any other.
CREATE MACRO txid_current() AS NULL::BIGINT;
CREATE MACRO txid_current_if_assigned() AS NULL::BIGINT;
CREATE MACRO pg_current_xact_id() AS NULL::BIGINT;
CREATE MACRO pg_current_xact_id_if_assigned() AS NULL::BIGINT;
CREATE MACRO mxid_age(id) AS CASE WHEN id::UINTEGER = 0 THEN 2147483647 END;
CREATE MACRO postgres_xid_age(id) AS CASE WHEN id::UINTEGER < 3 THEN 2147483647 END;

-- No node replays a write-ahead log: a replica downloads whole snapshots.
CREATE MACRO pg_is_wal_replay_paused() AS false;
CREATE MACRO pg_get_wal_replay_pause_state() AS 'not paused';
CREATE MACRO pg_last_wal_receive_lsn() AS NULL::VARCHAR;
CREATE MACRO pg_last_wal_replay_lsn() AS NULL::VARCHAR;
CREATE MACRO pg_last_xact_replay_timestamp() AS NULL::TIMESTAMPTZ;
CREATE MACRO pg_wal_lsn_diff(later, earlier) AS @log_position(later::VARCHAR) - @log_position(earlier::VARCHAR);

CREATE MACRO pg_tablespace_databases(id) AS unnest(@databases_in(id));
CREATE MACRO pg_tablespace_databases(id) AS TABLE SELECT unnest(@databases_in(id)) AS pg_tablespace_databases;

CREATE MACRO pg_size_bytes(size) AS list_transform(
    [regexp_extract(
        lower(size::VARCHAR), '^\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(bytes|[kmgtp]b)?\s*$', ['n', 'unit']
    )],
    lambda s$: CASE
        WHEN s$.n = '' THEN error('invalid size: "' || size || '"')
        ELSE (
            s$.n::DECIMAL(38, 18)
            * (1::BIGINT << 10 * coalesce(list_position(['kb', 'mb', 'gb', 'tb', 'pb'], s$.unit), 0))
        )::BIGINT
    END
)[1];
