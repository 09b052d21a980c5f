-- PostgreSQL's functions of text. The translator calls `postgres_x` where DuckDB has an `x` with another meaning.

CREATE MACRO quote_ident(name) AS list_transform([name::VARCHAR], lambda n$: CASE
    WHEN regexp_full_match(n$, '[a-z_][a-z0-9_]*') AND NOT list_contains(@quoted_words(), n$) THEN n$
    ELSE '"' || replace(n$, '"', '""') || '"'
END)[1];
CREATE MACRO quote_literal(value) AS list_transform([value::VARCHAR], lambda v$:
    CASE WHEN contains(v$, '\') THEN 'E''' ELSE '''' END || replace(replace(v$, '\', '\\'), '''', '''''') || ''''
)[1];
CREATE MACRO quote_nullable(value) AS coalesce(@quote_literal(value), 'NULL');
CREATE MACRO parse_ident(name) AS list_transform(
    regexp_extract_all(name::VARCHAR, '"(?:[^"]|"")*"|[^."\s]+'),
    lambda p$: CASE WHEN p$ LIKE '"%' THEN replace(p$[2:-2], '""', '"') ELSE @fold(p$) END
);

CREATE MACRO btrim(string) AS trim(string, ' '), (string, characters) AS trim(string, characters);
CREATE MACRO initcap(string) AS array_to_string(
    list_transform(regexp_extract_all(string, '[\pL\pN]+|[^\pL\pN]+'), lambda w$: upper(w$[1]) || lower(w$[2:])), ''
);
CREATE MACRO convert_from(bytes, encoding) AS CASE
    WHEN upper(replace(encoding, '-', '')) = 'UTF8' THEN decode(bytes::BLOB)
    ELSE error('the encoding "' || encoding || '" is not supported')
END;
CREATE MACRO convert_to(string, encoding) AS CASE
    WHEN upper(replace(encoding, '-', '')) = 'UTF8' THEN encode(string::VARCHAR)
    ELSE error('the encoding "' || encoding || '" is not supported')
END;
CREATE MACRO postgres_encode(bytes, encoding) AS CASE lower(encoding)
    WHEN 'hex' THEN lower(hex(bytes::BLOB))
    WHEN 'base64' THEN rtrim(regexp_replace(to_base64(bytes::BLOB), '.{76}', '\0' || chr(10), 'g'), chr(10))
    WHEN 'escape' THEN array_to_string(list_transform(
        list_transform(regexp_extract_all(hex(bytes::BLOB), '..'), lambda h$: ('0x' || h$)::INTEGER),
        lambda b$: CASE WHEN b$ = 92 THEN '\\' WHEN b$ BETWEEN 1 AND 127 THEN chr(b$) ELSE printf('\%03o', b$) END
    ), '')
    ELSE error('unrecognized encoding: "' || encoding || '"')
END;
CREATE MACRO postgres_decode(string, encoding) AS CASE lower(encoding)
    WHEN 'hex' THEN unhex(string)
    WHEN 'base64' THEN from_base64(regexp_replace(string, '\s', '', 'g'))
    WHEN 'escape' THEN unhex(array_to_string(list_transform(
        regexp_extract_all(string, '\\(?:\\|[0-3][0-7][0-7])?|[^\\]+'),
        lambda p$: CASE
            WHEN p$ = '\' THEN error('invalid input syntax for type bytea')
            WHEN p$ = '\\' THEN '5C'
            WHEN p$[1] = '\' THEN printf('%02x', p$[2]::INTEGER * 64 + p$[3]::INTEGER * 8 + p$[4]::INTEGER)
            ELSE hex(p$)
        END
    ), ''))
    ELSE error('unrecognized encoding: "' || encoding || '"')
END;
CREATE MACRO postgres_octet_length(value) AS
    CASE WHEN typeof(value) = 'BLOB' THEN octet_length(value::VARCHAR::BLOB) ELSE strlen(value::VARCHAR) END;

-- DuckDB counts a start below 1 from the end. PostgreSQL counts on to the left of the first character.
CREATE MACRO postgres_substring
    (string, start) AS substring(string, CASE WHEN start::BIGINT < 1 THEN 1 ELSE start::BIGINT END),
    (string, start, count) AS substring(
        string,
        CASE WHEN start::BIGINT < 1 THEN 1 ELSE start::BIGINT END,
        CASE
            WHEN count::BIGINT < 0 THEN error('negative substring length not allowed')
            WHEN start::BIGINT < 1 THEN greatest(0, count::BIGINT + start::BIGINT - 1)
            ELSE count::BIGINT
        END
    );

CREATE MACRO regexp_like(string, pattern, flags := '') AS regexp_matches(string, pattern, flags);
CREATE MACRO regexp_count(string, pattern) AS len(regexp_extract_all(string, pattern))::INTEGER;
CREATE MACRO regexp_substr(string, pattern) AS regexp_extract_all(string, pattern)[1];
CREATE MACRO postgres_substring_by_pattern(string, pattern) AS
    regexp_extract_all(string, pattern, least(1, @regexp_group_count(pattern))::INTEGER)[1];
CREATE MACRO postgres_regexp_matches(string, pattern, flags := '') AS list_transform(
    [{string: string::VARCHAR, pattern: '(?s' || replace(flags, 'g', '') || ')' || pattern,
      every: contains(flags, 'g')}],
    lambda m$: list_transform(
        range(1, 1 + least(len(regexp_extract_all(m$.string, m$.pattern)), CASE WHEN NOT m$.every THEN 1 END)),
        lambda n$: list_transform(
            generate_series(least(1, @regexp_group_count(m$.pattern)), @regexp_group_count(m$.pattern)),
            lambda g$: regexp_extract_all(m$.string, m$.pattern, g$::INTEGER)[n$]
        )
    )
)[1];
CREATE MACRO regexp_match(string, pattern, flags := '') AS @postgres_regexp_matches(string, pattern, flags)[1];

CREATE MACRO similar_to_escape(pattern, escape_with := '\') AS '(?s)^(?:' || array_to_string(list_transform(
    regexp_extract_all(
        pattern::VARCHAR,
        '(?s)' || CASE WHEN escape_with = '' THEN '' ELSE regexp_escape(escape_with) || '.|' END || '\[[^\]]+\]|.'
    ),
    lambda p$: CASE
        WHEN len(p$) = 2 THEN '\' || p$[2]
        WHEN p$ = '%' THEN '.*'
        WHEN p$ = '_' THEN '.'
        WHEN p$ IN ('.', '^', '$', '\') THEN '\' || p$
        ELSE p$
    END
), '') || ')$';

-- A specifier without a position takes the argument after the one that was used last.
CREATE MACRO postgres_format(template, arguments) AS list_transform([arguments], lambda all$: list_reduce(
    list_transform(
        regexp_extract_all(template::VARCHAR, '%(?:\d+\$)?-?\d*(?s:.)?|[^%]+'),
        lambda p$: {text: p$, used: 0}
    ),
    lambda done$, p$: CASE
        WHEN p$.text = '%%' OR p$.text[1] <> '%'
            THEN {text: done$.text || replace(p$.text, '%%', '%'), used: done$.used}
        ELSE list_transform(
            [coalesce(TRY_CAST(regexp_extract(p$.text, '(\d+)\$', 1) AS INTEGER), done$.used + 1)],
            lambda at$: {text: done$.text || @format_argument(p$.text, all$, at$), used: at$}
        )[1]
    END,
    {text: '', used: 0}
).text)[1];

CREATE MACRO pg_size_pretty(size) AS list_transform([size::BIGINT], lambda s$: CASE
    WHEN abs(s$::HUGEINT) < 10240 THEN s$ || ' bytes'
    ELSE list_filter(
        list_transform(['kB', 'MB', 'GB', 'TB', 'PB'], lambda unit$, n$:
            CASE WHEN abs(s$::HUGEINT) >> (10 * n$ - 1) < 20479 OR unit$ = 'PB'
                THEN round(s$ / 1024 ** n$)::BIGINT || ' ' || unit$ END
        ),
        lambda text$: text$ IS NOT NULL
    )[1]
END)[1];
