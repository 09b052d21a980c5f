-- Parts of the functions of text, arrays and JSON.

CREATE MACRO array_element(item) AS CASE
    WHEN item IS NULL THEN 'NULL'
    WHEN regexp_matches(item, '^$|^null$|[{},"\\\s]', 'i') THEN '"' || regexp_replace(item, '["\\]', '\\\0', 'g') || '"'
    ELSE item
END;

CREATE MACRO json_pointer(path) AS array_to_string(
    list_transform(path::VARCHAR[], lambda k$: '/' || replace(replace(k$, '~', '~0'), '/', '~1')), ''
);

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
