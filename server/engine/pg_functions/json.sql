-- PostgreSQL's functions of JSON.

CREATE MACRO to_jsonb(value) AS to_json(value);
CREATE MACRO jsonb_pretty(document) AS json_pretty(document);
CREATE MACRO jsonb_strip_nulls(document) AS json_strip_nulls(document);
CREATE MACRO jsonb_array_length(document) AS json_array_length(document)::INTEGER;
CREATE MACRO jsonb_exists(document, name) AS list_contains(json_keys(document), name);
CREATE MACRO json_typeof(document) AS
    lower(regexp_replace(replace(json_type(document), 'VARCHAR', 'string'), 'U?BIGINT|DOUBLE', 'number'));
CREATE MACRO jsonb_typeof(document) AS @json_typeof(document);
CREATE MACRO postgres_json_path(document, path) AS invoke(lambda d$, p$: list_reduce(
    list_transform(p$, lambda k$: {name: k$, part: NULL::JSON}),
    lambda found$, k$: {name: '', part: CASE json_type(found$.part)
        WHEN 'ARRAY' THEN json_extract(found$.part, '/' || (@json_place(found$.part, k$.name) - 1))
        ELSE json_extract(found$.part, '/' || replace(replace(k$.name, '~', '~0'), '/', '~1'))
    END},
    {name: '', part: d$}
).part, document::JSON, path::VARCHAR[]);
CREATE MACRO postgres_json_path_text(document, path) AS json_extract_string(@postgres_json_path(document, path), '$');
CREATE MACRO postgres_json_elements(document) AS json_extract(document::JSON, '$[*]');
CREATE MACRO postgres_json_texts(document) AS json_extract_string(document::JSON, '$[*]');
CREATE MACRO jsonb_each(document) AS TABLE
    SELECT unnest(json_keys(document::JSON)) AS key, unnest(json_extract(document::JSON, '$.*')) AS value;
CREATE MACRO json_each_text(document) AS TABLE
    SELECT unnest(json_keys(document::JSON)) AS key, unnest(json_extract_string(document::JSON, '$.*')) AS value;
CREATE MACRO jsonb_each_text(document) AS TABLE
    SELECT unnest(json_keys(document::JSON)) AS key, unnest(json_extract_string(document::JSON, '$.*')) AS value;

-- `json_contains` looks for the part at any depth. Under a key that no document has, it is found only at the top.
CREATE MACRO postgres_json_contains(document, part) AS invoke(lambda d$, p$: json_contains(
    '{"\u0001": ' || d$::VARCHAR || '}',
    '{"\u0001": ' || CASE
        WHEN json_type(d$) = 'ARRAY' AND json_type(p$) NOT IN ('ARRAY', 'OBJECT') THEN '[' || p$::VARCHAR || ']'
        ELSE p$::VARCHAR
    END || '}'
), document, part);

-- These are what `?` looks among: an object's keys, an array's strings, or the string itself.
CREATE MACRO postgres_json_names(document) AS invoke(lambda d$: CASE json_type(d$)
    WHEN 'OBJECT' THEN json_keys(d$)
    WHEN 'ARRAY' THEN list_transform(
        list_filter(json_extract(d$, '$[*]'), lambda i$: json_type(i$) = 'VARCHAR'),
        lambda i$: json_extract_string(i$, '$')
    )
    WHEN 'VARCHAR' THEN [json_extract_string(d$, '$')]
    ELSE CASE WHEN d$ IS NOT NULL THEN [] END
END, document);

CREATE MACRO postgres_json_concat(document, other) AS invoke(lambda a$, b$: CASE
    WHEN json_type(a$) = 'OBJECT' AND json_type(b$) = 'OBJECT' THEN @json_merged(a$, b$)
    WHEN a$ IS NOT NULL AND b$ IS NOT NULL THEN @json_from_items(flatten(list_transform(
        [a$, b$], lambda d$: CASE WHEN json_type(d$) = 'ARRAY' THEN @json_items(d$) ELSE [d$::VARCHAR] END
    )))
END, document, other);

CREATE MACRO postgres_json_without_names(document, names) AS invoke(lambda d$, names$: CASE
    WHEN d$ IS NULL OR names$ IS NULL THEN NULL
    WHEN json_type(d$) = 'OBJECT'
        THEN @json_from_members(list_filter(@json_members(d$), lambda o$: NOT list_contains(names$, o$.name)))
    WHEN json_type(d$) = 'ARRAY' THEN @json_from_items(list_filter(@json_items(d$), lambda o$:
        json_type(o$) <> 'VARCHAR' OR NOT list_contains(names$, json_extract_string(o$, '$'))
    ))
    ELSE error('cannot delete from scalar')
END, document, names);

-- This changes one member or element. `change` is `set`, `replace`, `before`, `after` or `delete`.
CREATE MACRO postgres_json_change(document, name, value, change) AS invoke(lambda d$, k$, v$, c$: CASE
    WHEN d$ IS NULL OR c$ IS NULL OR json_type(d$) NOT IN ('OBJECT', 'ARRAY') THEN d$
    WHEN k$ IS NULL THEN error('a path element is null')
    WHEN json_type(d$) = 'OBJECT' THEN CASE
        WHEN c$ = 'delete' THEN @json_from_members(list_filter(@json_members(d$), lambda o$: o$.name <> k$))
        WHEN c$ IN ('before', 'after') AND list_contains(json_keys(d$), k$) THEN error('cannot replace existing key')
        WHEN c$ = 'replace' AND NOT list_contains(json_keys(d$), k$) THEN d$
        ELSE @json_merged(d$, json_object(k$, v$))
    END
    ELSE invoke(lambda items$, at$: CASE
        WHEN at$ IS NULL THEN error('path element "' || k$ || '" is not an integer')
        WHEN c$ IN ('replace', 'delete') AND at$ NOT BETWEEN 1 AND len(items$) THEN d$
        ELSE @json_from_items(list_concat(
            items$[1:greatest(0, at$ - (c$ <> 'after')::INTEGER)],
            CASE WHEN c$ <> 'delete' THEN [v$::VARCHAR] END,
            items$[greatest(1, at$ + (c$ <> 'before')::INTEGER):]
        ))
    END, @json_items(d$), @json_place(d$, k$))
END, document, name::VARCHAR, value::JSON, change);
