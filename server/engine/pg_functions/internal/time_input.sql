-- `to_date` and `to_timestamp`.

-- `strptime` cannot serve: it takes only a constant format, and no text beyond it.
CREATE MACRO time_field_text(rest, field) AS CASE
    WHEN field IN ('MONTH', 'DAY') THEN regexp_extract(rest, '^\pL+')
    WHEN field IN ('MON', 'DY') THEN regexp_extract(rest, '^\pL{3}')
    WHEN field IN ('AM', 'PM', 'A.M.', 'P.M.') THEN regexp_extract(rest, '^[AaPp]\.?[Mm]\.?')
    WHEN field = 'TZH' THEN regexp_extract(rest, '^[-+]?\d\d?')
    ELSE regexp_extract(rest, '^\d+')[:CASE
        WHEN field IN ('MM', 'DD', 'HH24', 'HH12', 'HH', 'MI', 'SS', 'YY', 'IW', 'TZM') THEN 2
        WHEN field IN ('YYYY', 'IYYY') THEN 4
        WHEN field IN ('DDD', 'MS', 'FF3') THEN 3
        WHEN field IN ('US', 'FF6') THEN 6
        WHEN field IN ('ID', 'D', 'Q') THEN 1
        ELSE error('the pattern "' || field || '" is not supported for reading a date')
    END]
END;

-- Returns the text that each field of the template matches, as in ` YYYY=2024 MM=03`.
CREATE MACRO time_fields(string, template) AS list_reduce(
    list_transform(
        @time_tokens(template::VARCHAR),
        lambda t$: {
            rest: upper(regexp_replace(t$, '^(?i:FM|TM)+', '')),
            found: CASE WHEN regexp_matches(t$, '^[A-Za-z].|^[YDWJQydwjq]') THEN 'field' ELSE '' END
        }
    ),
    lambda read$, t$: CASE
        WHEN t$.found = '' THEN {
            rest: CASE
                WHEN regexp_matches(t$.rest, '^["\pL\d]') THEN read$.rest[len(trim(t$.rest, '"')) + 1:]
                ELSE regexp_replace(read$.rest, '^[^\pL\d]', '')
            END,
            found: read$.found
        }
        WHEN read$.rest = '' THEN read$
        ELSE list_transform([@time_field_text(ltrim(read$.rest), t$.rest)], lambda text$: CASE
            WHEN text$ = '' THEN error('invalid value "' || read$.rest || '" for "' || t$.rest || '"')
            ELSE {rest: ltrim(read$.rest)[len(text$) + 1:], found: read$.found || ' ' || t$.rest || '=' || text$}
        END)[1]
    END,
    {rest: string::VARCHAR, found: ''}
).found;

CREATE MACRO any_time_fields(string, template) AS list_transform([{string: string, template: template}], lambda a$:
    CASE WHEN a$.string IS NOT NULL AND a$.template IS NOT NULL THEN @time_fields(a$.string, a$.template) END
)[1];

CREATE MACRO time_field(fields, names) AS nullif(regexp_extract(fields, ' (?:' || names || ')=(\S+)', 1), '');

CREATE MACRO read_date(f) AS CASE
    WHEN contains(f, ' IYYY=') THEN date_trunc('week', make_date(@time_field(f, 'IYYY')::INTEGER, 1, 4))::DATE
        + 7 * coalesce(@time_field(f, 'IW')::INTEGER - 1, 0) + coalesce(@time_field(f, 'ID')::INTEGER - 1, 0)
    ELSE make_date(
        coalesce(@time_field(f, 'YYYY')::INTEGER, (@time_field(f, 'YY')::INTEGER + 30) % 100 + 1970, 0),
        coalesce(@time_field(f, 'MM')::INTEGER, month(strptime(@time_field(f, 'MON|MONTH'), ['%b', '%B'])), 1),
        coalesce(@time_field(f, 'DD')::INTEGER, 1)
    ) + coalesce(@time_field(f, 'DDD')::INTEGER - 1, 0)
END;

CREATE MACRO read_time(f) AS make_time(
    coalesce(
        @time_field(f, 'HH24')::INTEGER,
        CASE WHEN @time_field(f, 'HH12|HH')::INTEGER > 12 THEN error('an hour above 12 needs HH24 in the template') END,
        @time_field(f, 'HH12|HH')::INTEGER % 12 + CASE WHEN regexp_matches(f, '(?i)=P\.?M') THEN 12 ELSE 0 END,
        0
    ),
    coalesce(@time_field(f, 'MI')::INTEGER, 0),
    (coalesce(@time_field(f, 'SS'), '0') || '.' || coalesce(@time_field(f, 'MS|US|FF.'), '0'))::DOUBLE
);
