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

-- A hidden object is in no lookup, so it fails here exactly like one that never existed.
CREATE MACRO oid_or_error(written, found, kind) AS coalesce(
    TRY_CAST(regexp_extract(written::VARCHAR, '^\d+$') AS UINTEGER),
    found,
    CASE WHEN written IS NOT NULL
        THEN error(kind || ' "' || replace(written::VARCHAR, '"', '') || '" does not exist') END
);

CREATE MACRO name_or_number(id, name) AS CASE WHEN id = 0 THEN '-' ELSE coalesce(name, id::VARCHAR) END;

CREATE MACRO type_modifier(name, modifier) AS CASE
    WHEN modifier IS NULL OR modifier < 0 THEN name
    WHEN name LIKE 'numeric%' THEN
        replace(name, 'numeric', 'numeric(' || ((modifier - 4) >> 16) || ',' || ((modifier - 4) & 65535) || ')')
    WHEN name LIKE 'character%' THEN regexp_replace(name, '^[a-z ]+', '\0(' || (modifier - 4) || ')')
    WHEN name LIKE 'time%' THEN regexp_replace(name, '^[a-z]+', '\0(' || modifier || ')')
    WHEN name LIKE 'bit%' THEN regexp_replace(name, '^[a-z ]+', '\0(' || modifier || ')')
    ELSE name
END;
