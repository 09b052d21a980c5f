-- Helpers for the functions that report on the server.

CREATE MACRO log_position(text) AS
    (('0x' || split_part(text, '/', 1))::UINTEGER::HUGEINT << 32) + ('0x' || split_part(text, '/', 2))::UINTEGER;

CREATE MACRO databases_in(tablespace) AS (
    SELECT list(id$ ORDER BY id$) FROM (SELECT oid AS id$, dattablespace AS space$ FROM @pg_database)
    WHERE space$ = tablespace::UINTEGER
);

CREATE MACRO has_property(property, present, absent) AS CASE
    WHEN list_contains(present, lower(property)) THEN true WHEN list_contains(absent, lower(property)) THEN false
END;
