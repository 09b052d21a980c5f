-- PostgreSQL's functions of numbers, dates and arrays.

-- These three read their template as they run, and are slow to bind. The translator compiles a constant template.
CREATE MACRO to_char(value, template) AS CASE
    WHEN regexp_matches(typeof(value), '^(DATE|TIME|INTERVAL)') THEN @any_time_text(value, template)
    ELSE @postgres_number_text(value, template)
END;
CREATE MACRO to_date(string, template) AS @postgres_read_date(@any_time_fields(string, template));
CREATE MACRO postgres_to_timestamp(string, template) AS @postgres_read_timestamp(@any_time_fields(string, template));

-- A negative float keeps its minus when it is rounded to zero, and a `numeric` does not.
CREATE MACRO postgres_number_text(value, template, keeps_minus := false) AS list_transform(
    list_transform(
        list_transform(
            [{amount: value::DECIMAL(38, 12), template: template::VARCHAR, minus: keeps_minus}],
            lambda a$: @number_layout(a$.amount, a$.template, a$.minus)
        ),
        lambda n$: @number_digits(n$)
    ),
    lambda n$: CASE WHEN n$.digits IS NOT NULL THEN @number_text(n$) END
)[1];
CREATE MACRO postgres_time_fields(string, template, pattern, fields) AS list_transform([string::VARCHAR], lambda s$:
    CASE WHEN NOT regexp_matches(s$, pattern) THEN error('invalid value "' || s$ || '" for "' || template || '"')
    ELSE regexp_replace(s$, pattern, fields) END
)[1];
CREATE MACRO postgres_read_date(fields) AS
    list_transform([fields], lambda f$: CASE WHEN f$ IS NOT NULL THEN @read_date(f$) END)[1];
CREATE MACRO postgres_read_timestamp(fields) AS list_transform([fields], lambda f$: CASE WHEN f$ IS NOT NULL THEN (
    (@read_date(f$) + @read_time(f$))::VARCHAR || coalesce(
        regexp_replace(@time_field(f$, 'TZH'), '^\d', '+\0') || ':' || coalesce(@time_field(f$, 'TZM'), '00'), ''
    )
)::TIMESTAMPTZ END)[1];
-- PostgreSQL reads no more digits than the template has, so text with more is refused.
CREATE MACRO postgres_read_number(string, template) AS list_transform([{text: string, layout: upper(template)}], lambda a$:
    CASE WHEN NOT regexp_full_match(a$.text, ' ?[-+<$]?' || replace(replace(replace(regexp_replace(
            regexp_replace(regexp_replace(a$.layout, 'FM|MI|PR|[SL$]', '', 'g'), '[.D](.*)', '(;\1)?'), '[90]', '\\d?', 'g'
        ), 'G', ','), ',', ',?'), ';', '\.') || '[-+> ]?')
        OR regexp_matches(a$.text, '[-<]') AND NOT regexp_matches(a$.text, '^ ?-') AND NOT regexp_matches(a$.layout, 'S|MI|PR')
        THEN error('"' || a$.text || '" does not fit the template "' || a$.layout || '"')
    WHEN a$.layout IS NOT NULL
        THEN CASE WHEN regexp_matches(a$.text, '[-<]') THEN '-' ELSE '' END || regexp_replace(a$.text, '[^0-9.]', '', 'g')
    END
)[1];
CREATE MACRO to_number(string, template) AS
    (CASE WHEN regexp_matches(string, '[-<]') THEN '-' ELSE '' END
        || regexp_replace(string, '[^0-9.]', '', 'g'))::DOUBLE;

CREATE MACRO make_interval(years := 0, months := 0, weeks := 0, days := 0, hours := 0, mins := 0, secs := 0) AS
    to_years(years) + to_months(months) + to_weeks(weeks) + to_days(days)
    + to_hours(hours) + to_minutes(mins) + to_seconds(secs);
CREATE MACRO postgres_date_trunc(field, source, zone) AS
    timezone(zone, date_trunc(field, timezone(zone, source::TIMESTAMPTZ)));
CREATE MACRO date_bin(stride, source, origin) AS time_bucket(stride::INTERVAL, source, origin);
CREATE MACRO justify_interval(span) AS normalized_interval(span::INTERVAL);
CREATE MACRO statement_timestamp() AS now();
CREATE MACRO clock_timestamp() AS now();

CREATE MACRO div(dividend, divisor) AS trunc((dividend - dividend % divisor) / divisor)::HUGEINT;
CREATE MACRO width_bucket
    (operand, low, high, count) AS CASE
        WHEN count <= 0 THEN error('count must be greater than zero')
        WHEN low = high THEN error('lower bound cannot equal upper bound')
        WHEN (operand::DOUBLE - low) / (high - low) < 0 THEN 0
        WHEN (operand::DOUBLE - low) / (high - low) >= 1 THEN count::INTEGER + 1
        ELSE floor((operand::DOUBLE - low) * count / (high - low))::INTEGER + 1
    END,
    (operand, thresholds) AS list_transform([operand], lambda o$:
        CASE WHEN o$ IS NOT NULL THEN len(list_filter(thresholds, lambda t$: t$ <= o$))::INTEGER END
    )[1];

-- A list's subscripts start at 1, and an empty array has no dimensions.
CREATE MACRO postgres_array_length(items, dimension) AS CASE
    WHEN dimension = 1 THEN nullif(len(items), 0)::INTEGER
    WHEN dimension = 2 AND typeof(items) LIKE '%][%' THEN nullif(json_array_length(to_json(items[1])), 0)::INTEGER
END;
CREATE MACRO array_upper(items, dimension) AS @postgres_array_length(items, dimension);
CREATE MACRO array_lower(items, dimension) AS CASE WHEN @postgres_array_length(items, dimension) > 0 THEN 1 END;
CREATE MACRO array_ndims(items) AS
    CASE WHEN len(items) > 0
        THEN len(regexp_extract_all(regexp_extract(typeof(items), '(\[\d*\])+$'), '\['))::INTEGER END;
CREATE MACRO array_remove(items, item) AS list_transform([{items: items, item: item}], lambda a$:
    list_filter(a$.items, lambda i$: i$ IS DISTINCT FROM a$.item)
)[1];
CREATE MACRO array_replace(items, item, replacement) AS
    list_transform(items, lambda i$: CASE WHEN i$ IS NOT DISTINCT FROM item THEN replacement ELSE i$ END);
CREATE MACRO array_positions(items, item) AS
    list_filter(list_transform(items, lambda i$, n$: CASE WHEN i$ IS NOT DISTINCT FROM item THEN n$::INTEGER END),
        lambda n$: n$ > 0);
CREATE MACRO postgres_subscripts(items, dimension) AS
    generate_series(1, @postgres_array_length(items, dimension))::INTEGER[];
CREATE MACRO postgres_subscripts_from_zero(items, dimension) AS range(len(items))::INTEGER[];
CREATE MACRO postgres_vector(vector) AS regexp_extract_all(vector::VARCHAR, '\d+')::INTEGER[];
CREATE MACRO postgres_array_to_string
    (items, separator) AS list_transform([{items: items::VARCHAR[], separator: separator::VARCHAR}], lambda a$:
        substring(
            array_to_string(list_transform(a$.items, lambda i$: a$.separator || i$), ''), len(a$.separator) + 1
        )
    )[1],
    (items, separator, for_null) AS array_to_string(
        list_transform(items::VARCHAR[], lambda i$: coalesce(i$, for_null)), separator
    );
CREATE MACRO postgres_string_to_array(string, separator, for_null := NULL) AS list_transform(
    CASE
        WHEN string IS NULL THEN NULL
        WHEN string = '' THEN []
        WHEN separator IS NULL THEN string_split(string, '')
        WHEN separator = '' THEN [string]
        ELSE string_split(string, separator)
    END,
    lambda s$: CASE WHEN s$ IS DISTINCT FROM for_null THEN s$ END
);
CREATE MACRO postgres_text(value) AS CASE
    WHEN typeof(value) NOT LIKE '%]' OR typeof(value) LIKE '%][%' THEN @postgres_scalar_text(value)
    ELSE '{' || array_to_string(
        list_transform(value::VARCHAR::VARCHAR[], lambda i$: CASE
            WHEN typeof(value) LIKE 'BOOLEAN%' THEN coalesce(i$[1], 'NULL') ELSE @array_element(i$)
        END),
        ','
    ) || '}'
END;

-- Turns the text of an array with one dimension into a list. Text in DuckDB's own form, `[1, 2]`, is read too.
CREATE MACRO postgres_read_array(string) AS list_transform([string], lambda s$: CASE
    WHEN regexp_matches(s$, '^\s*\[[^:]*$') THEN s$::VARCHAR[]
    WHEN NOT regexp_full_match(s$, '(?s)\s*\{(\s*|' || @array_item() || '(,' || @array_item() || ')*)\}\s*')
        THEN error('malformed array literal: "' || s$ || '"')
    ELSE list_transform(
        regexp_extract_all(regexp_extract(s$, '(?s)\{(.*)\}', 1), '(?s)' || @array_item(), 1),
        lambda i$: CASE WHEN upper(i$) <> 'NULL' THEN regexp_replace(i$, '(?s)\\(.)|"', '\1', 'g') END
    )
END)[1];
