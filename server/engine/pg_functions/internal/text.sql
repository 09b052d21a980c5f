-- Parts of the functions of text, arrays and JSON.

CREATE MACRO array_element(item) AS CASE
    WHEN item IS NULL THEN 'NULL'
    WHEN regexp_matches(item, '^$|^null$|[{},"\\\s]', 'i') THEN '"' || regexp_replace(item, '["\\]', '\\\0', 'g') || '"'
    ELSE item
END;

CREATE MACRO array_item() AS '\s*("(?:[^"\\]|\\.)*"|(?:[^{},"\\\s]|\\.)+(?:\s+(?:[^{},"\\\s]|\\.)+)*)\s*';

-- Returns the place, from 1, that a key means in an array. A negative one counts from the end.
CREATE MACRO json_place(document, name) AS list_transform([CASE WHEN regexp_full_match(name, '\s*[-+]?\d{1,9}') THEN name::INTEGER END],
    lambda n$: CASE WHEN n$ < 0 THEN n$ + json_array_length(document)::INTEGER + 1 ELSE n$ + 1 END
)[1];
CREATE MACRO json_items(document) AS list_transform(json_extract(document, '$[*]'), lambda i$: coalesce(i$::VARCHAR, 'null'));
CREATE MACRO json_members(document) AS list_transform(
    list_zip(json_keys(document), json_extract(document, '$.*')),
    lambda m$: {name: m$[1], text: to_json(m$[1])::VARCHAR || ':' || coalesce(m$[2]::VARCHAR, 'null')}
);
CREATE MACRO json_from_items(items) AS ('[' || array_to_string(items, ',') || ']')::JSON;
CREATE MACRO json_from_members(members) AS
    ('{' || array_to_string(list_transform(members, lambda m$: m$.text), ',') || '}')::JSON;
CREATE MACRO json_merged(document, other) AS @json_from_members(list_concat(
    list_filter(@json_members(document), lambda o$: NOT list_contains(json_keys(other), o$.name)), @json_members(other)
));

CREATE MACRO regexp_group_count(pattern) AS
    len(regexp_extract_all(regexp_replace(pattern, '\\.|\[\^?\]?[^\]]*\]', '', 'g'), '\(($|[^?])|\(\('))
    + len(regexp_extract_all(regexp_replace(pattern, '\\.|\[\^?\]?[^\]]*\]', '', 'g'), '\(\([^?]'));

CREATE MACRO format_argument(specifier, arguments, number) AS list_transform(
    [CASE
        WHEN specifier[-1] NOT IN ('s', 'I', 'L')
            THEN error('unrecognized format() type specifier "' || specifier[-1] || '"')
        WHEN number > len(arguments) THEN error('too few arguments for format()')
        WHEN specifier[-1] = 's' THEN coalesce(arguments[number], '')
        WHEN specifier[-1] = 'L' THEN @quote_nullable(arguments[number])
        ELSE coalesce(@quote_ident(arguments[number]), error('null values cannot be formatted as an SQL identifier'))
    END],
    lambda text$: CASE WHEN contains(specifier, '-') THEN text$ ELSE '' END
        || repeat(' ', coalesce(TRY_CAST(regexp_extract(specifier, '(\d+).$', 1) AS INTEGER), 0) - len(text$))
        || CASE WHEN contains(specifier, '-') THEN '' ELSE text$ END
)[1];
