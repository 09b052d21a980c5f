-- Helpers for the functions of names and OIDs.

-- Turns a name as SQL writes it into a key of the lookups: unquoted, folded, and with a NUL between its parts.
CREATE MACRO name_key(name) AS @fold(list_reduce(
    list_transform(
        regexp_extract_all(name::VARCHAR, '"(?:[^"]|"")*"|[^."\s]+(?:\s+[^."\s]+)*'),
        lambda p$: CASE WHEN p$ LIKE '"%' THEN replace(p$[2:-2], '""', '"') ELSE p$ END
    ),
    lambda a$, b$: CASE WHEN a$ = '' THEN b$ ELSE a$ || chr(0) || b$ END,
    ''
));

CREATE MACRO fold(name) AS translate(name, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz');

CREATE MACRO number_in(written) AS TRY_CAST(regexp_extract(written::VARCHAR, '^\d+$') AS UINTEGER);

-- A hidden object is in no lookup, so it fails here exactly like one that never existed.
CREATE MACRO oid_or_error(written, found, kind) AS coalesce(
    @number_in(written),
    found,
    CASE WHEN written IS NOT NULL
        THEN error(kind || ' "' || replace(written::VARCHAR, '"', '') || '" does not exist') END
);

-- Gives what was found by an object's name or OID. DuckDB runs a lookup even if no row needs it, so an error inside
-- its argument would ignore the query's WHERE and CASE. Here the error is raised beside the lookups.
CREATE MACRO found_or_error(written, by_number, by_name, kind) AS CASE
    WHEN @number_in(written) IS NOT NULL THEN by_number::VARCHAR
    ELSE @oid_or_error(written, by_name, kind)::VARCHAR
END;

CREATE MACRO relation_number(written) AS coalesce(@number_in(written), @to_regclass(written));

CREATE MACRO name_or_number(id, name) AS CASE WHEN id = 0 THEN '-' ELSE coalesce(name, id::VARCHAR) END;

CREATE MACRO type_modifier(name, modifier) AS list_transform([{name: name, m: modifier}], lambda t$: CASE
    WHEN t$.m IS NULL OR t$.m < 0 THEN t$.name
    WHEN t$.name LIKE 'numeric%' THEN
        replace(t$.name, 'numeric', 'numeric(' || ((t$.m - 4) >> 16) || ',' || ((t$.m - 4) & 65535) || ')')
    WHEN t$.name LIKE 'character%' THEN regexp_replace(t$.name, '^[a-z ]+', '\0(' || (t$.m - 4) || ')')
    WHEN t$.name LIKE 'time%' THEN regexp_replace(t$.name, '^[a-z]+', '\0(' || t$.m || ')')
    WHEN t$.name LIKE 'bit%' THEN regexp_replace(t$.name, '^[a-z ]+', '\0(' || t$.m || ')')
    ELSE t$.name
END)[1];

CREATE MACRO object_key(catalog, id, number) AS catalog::UINTEGER || ' ' || id::UINTEGER || ' ' || number;
