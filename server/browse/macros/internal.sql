-- Parts of the other macros, which a statement cannot call itself.
--
-- A macro's argument is pasted in wherever its parameter stands. So `list_transform([x], lambda v: …)[1]` recurs in
-- these files: it computes x once, and keeps a subquery in x out of a lambda, where DuckDB takes none. The lambdas'
-- parameters have a `$` in their names, so that they cannot be mistaken for the caller's columns.

-- A name as SQL writes it, as a key of the lookups: unquoted, folded, and with a NUL between its parts.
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
    CASE WHEN written IS NOT NULL THEN error(kind || ' "' || replace(written::VARCHAR, '"', '') || '" does not exist') END
);

CREATE MACRO name_or_number(id, name) AS CASE WHEN id = 0 THEN '-' ELSE coalesce(name, id::VARCHAR) END;

-- What may be read may be read whole, and only the owner may do more. Other users' privileges are not told.
CREATE MACRO is_granted(who, found, privileges, to_readers) AS CASE
    WHEN found IS NOT NULL AND who::VARCHAR IN (@user_name(), @user_oid()::VARCHAR)
    THEN @is_writable() OR regexp_matches(privileges::VARCHAR, '(^|,)\s*(' || to_readers || ')\s*(,|$)', 'i')
END;

CREATE MACRO is_granted_on_table(who, relation, privileges) AS
    @is_granted(who, @relation_name(@regclassin(relation)), privileges, 'select');

CREATE MACRO is_granted_on_column(who, relation, attribute, privileges) AS CASE
    WHEN @column_exists(@regclassin(relation) || ' ' || @fold(attribute::VARCHAR))
        THEN @is_granted(who, true, privileges, 'select')
    WHEN typeof(attribute) = 'VARCHAR' AND @relation_name(@regclassin(relation)) IS NOT NULL
        THEN error('column "' || attribute || '" of relation "' || @regclassout(@regclassin(relation)) || '" does not exist')
END;

CREATE MACRO is_granted_on_schema(who, namespace, privileges) AS @is_granted(
    who,
    @schema_name(@oid_or_error(namespace, @schema_oid(@fold(namespace::VARCHAR)), 'schema')),
    privileges,
    'usage'
);

CREATE MACRO is_granted_on_database(who, wanted, privileges) AS @is_granted(
    who,
    @connectable_name(@oid_or_error(wanted, @connectable_oid(@fold(wanted::VARCHAR)), 'database')),
    privileges,
    'connect'
);

CREATE MACRO type_modifier(name, modifier) AS CASE
    WHEN modifier IS NULL OR modifier < 0 THEN name
    WHEN name LIKE 'numeric%' THEN
        replace(name, 'numeric', 'numeric(' || ((modifier - 4) >> 16) || ',' || ((modifier - 4) & 65535) || ')')
    WHEN name LIKE 'character%' THEN regexp_replace(name, '^[a-z ]+', '\0(' || (modifier - 4) || ')')
    WHEN name LIKE 'time%' THEN regexp_replace(name, '^[a-z]+', '\0(' || modifier || ')')
    WHEN name LIKE 'bit%' THEN regexp_replace(name, '^[a-z ]+', '\0(' || modifier || ')')
    ELSE name
END;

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

CREATE MACRO ordinal_suffix(number) AS CASE
    WHEN number % 100 BETWEEN 11 AND 13 OR number % 10 NOT IN (1, 2, 3) THEN 'th'
    ELSE ['st', 'nd', 'rd'][number % 10]
END;

-- `to_char` of a date, a time or an interval. `v` holds a `moment`, an interval as `span`, and the `zone` in seconds.
CREATE MACRO time_tokens(template) AS regexp_extract_all(
    template,
    '"[^"]*"|(?:FM|fm|TM|tm)*(?:Month|Mon|Day|Dy'
    || '|HH24|HH12|HH|MI|SSSSS?|SS|MS|US|FF[1-6]|[AP]M|[AP]\.M\.|YYYY|YYY|YY|Y|IYYY|IYY|IY|IW|ID|BC|AD|MONTH|MON|MM'
    || '|DAY|DY|DDD|DD|D|WW|W|CC|J|Q|RM|TZH|TZM|TZ|OF'
    || '|hh24|hh12|hh|mi|sssss?|ss|ms|us|ff[1-6]|[ap]m|[ap]\.m\.|yyyy|yyy|yy|y|iyyy|iyy|iy|iw|id|bc|ad|month|mon|mm'
    || '|day|dy|ddd|dd|d|ww|w|cc|j|q|rm|tz)(?:TH|th)?|(?s:.)'
);

CREATE MACRO time_number(v, field) AS CASE field
    WHEN 'YYYY' THEN [coalesce(year(v.span), year(v.moment)), 4]
    WHEN 'MM' THEN [coalesce(month(v.span), month(v.moment)), 2]
    WHEN 'DD' THEN [coalesce(day(v.span), day(v.moment)), 2]
    WHEN 'HH24' THEN [coalesce(hour(v.span), hour(v.moment)), 2]
    WHEN 'MI' THEN [minute(v.moment), 2]
    WHEN 'SS' THEN [second(v.moment), 2]
    WHEN 'HH12' THEN [(hour(v.moment) + 11) % 12 + 1, 2]
    WHEN 'HH' THEN [(hour(v.moment) + 11) % 12 + 1, 2]
    WHEN 'MS' THEN [millisecond(v.moment) % 1000, 3]
    WHEN 'US' THEN [microsecond(v.moment) % 1000000, 6]
    WHEN 'SSSS' THEN [floor(epoch(v.moment::TIME))::BIGINT, 1]
    WHEN 'SSSSS' THEN [floor(epoch(v.moment::TIME))::BIGINT, 1]
    WHEN 'YYY' THEN [year(v.moment) % 1000, 3]
    WHEN 'YY' THEN [year(v.moment) % 100, 2]
    WHEN 'Y' THEN [year(v.moment) % 10, 1]
    WHEN 'IYYY' THEN [isoyear(v.moment), 4]
    WHEN 'IYY' THEN [isoyear(v.moment) % 1000, 3]
    WHEN 'IY' THEN [isoyear(v.moment) % 100, 2]
    WHEN 'IW' THEN [week(v.moment), 2]
    WHEN 'ID' THEN [isodow(v.moment), 1]
    WHEN 'DDD' THEN [dayofyear(v.moment), 3]
    WHEN 'D' THEN [dayofweek(v.moment) + 1, 1]
    WHEN 'WW' THEN [(dayofyear(v.moment) + 6) // 7, 2]
    WHEN 'W' THEN [(day(v.moment) + 6) // 7, 1]
    WHEN 'CC' THEN [century(v.moment), 2]
    WHEN 'J' THEN [julian(v.moment::DATE)::BIGINT, 1]
    WHEN 'Q' THEN [quarter(v.moment), 1]
    WHEN 'TZM' THEN [abs(v.zone) // 60 % 60, 2]
END;

CREATE MACRO time_word(v, field, padded) AS CASE
    WHEN field = 'MONTH' THEN rpad(monthname(v.moment), CASE WHEN padded THEN 9 ELSE len(monthname(v.moment))::INT END, ' ')
    WHEN field = 'DAY' THEN rpad(dayname(v.moment), CASE WHEN padded THEN 9 ELSE len(dayname(v.moment))::INT END, ' ')
    WHEN field = 'MON' THEN monthname(v.moment)[:3]
    WHEN field = 'DY' THEN dayname(v.moment)[:3]
    WHEN field IN ('AM', 'PM') THEN CASE WHEN hour(v.moment) < 12 THEN 'AM' ELSE 'PM' END
    WHEN field IN ('A.M.', 'P.M.') THEN CASE WHEN hour(v.moment) < 12 THEN 'A.M.' ELSE 'P.M.' END
    WHEN field IN ('AD', 'BC') THEN CASE WHEN era(v.moment) = 1 THEN 'AD' ELSE 'BC' END
    WHEN field LIKE 'FF_' THEN strftime(v.moment, '%f')[:TRY_CAST(field[3] AS INTEGER)]
    WHEN field = 'RM' THEN regexp_replace(
        rpad(string_split('I II III IV V VI VII VIII IX X XI XII', ' ')[month(v.moment)], 4, ' '),
        ' +$',
        CASE WHEN padded THEN '\0' ELSE '' END
    )
    WHEN field = 'TZH' THEN printf('%+03d', v.zone // 3600)
    WHEN field IN ('OF', 'TZ') THEN CASE
        WHEN field = 'TZ' AND NOT v.has_zone THEN ''
        WHEN field = 'TZ' AND v.zone = 0 THEN 'UTC'
        ELSE regexp_replace(printf('%+03d:%02d', v.zone // 3600, abs(v.zone) // 60 % 60), ':00$', '')
    END
END;

CREATE MACRO time_text(v, template) AS array_to_string(list_transform(
    list_transform(
        @time_tokens(template),
        lambda t$: regexp_extract(t$, '^((?i:FM|TM)*)((?s:.+?))(TH|th)?$', ['mode', 'field', 'suffix'])
    ),
    lambda t$: CASE
        WHEN t$.field LIKE '"%"' THEN t$.field[2:-2]
        WHEN NOT regexp_matches(t$.field, '^[A-Za-z]') THEN t$.field
        ELSE coalesce(
            list_transform([@time_number(v, upper(t$.field))], lambda n$:
                lpad(n$[1]::VARCHAR, greatest(len(n$[1]::VARCHAR), CASE WHEN t$.mode = '' THEN n$[2] END)::INT, '0')
                || CASE t$.suffix WHEN '' THEN '' WHEN 'th' THEN @ordinal_suffix(n$[1]) ELSE upper(@ordinal_suffix(n$[1])) END
            )[1],
            list_transform([@time_word(v, upper(t$.field || CASE WHEN t$.field ILIKE 'mon' THEN t$.suffix ELSE '' END), t$.mode = '')], lambda w$:
                CASE t$.field WHEN upper(t$.field) THEN upper(w$) WHEN lower(t$.field) THEN lower(w$) ELSE w$ END
            )[1],
            t$.field
        )
    END
), '');

-- `to_char` of a number. `n` holds the `tokens` of the template, and what `number_layout` works out from them.
CREATE MACRO number_layout(amount, template) AS list_transform(
    [{
        tokens: list_transform(
            regexp_extract_all(regexp_replace(template, '(?i)^FM', ''), '"[^"]*"|(?i:MI|PR|PL|SG)|(?s:.)'),
            lambda t$: CASE upper(t$) WHEN 'D' THEN '.' WHEN 'G' THEN ',' WHEN 'L' THEN '$' ELSE t$ END
        ),
        slots: regexp_replace(upper(template), '"[^"]*"|[^09.D]', '', 'g').replace('D', '.'),
        units: replace(abs(amount)::VARCHAR, '.', '')::HUGEINT
    }],
    lambda l$: {
        tokens: l$.tokens,
        slots: replace(l$.slots, '.', ''),
        whole: len(split_part(l$.slots, '.', 1)),
        rounded: (
            (l$.units * 10 + ('5' || repeat('0', 12 - least(12, len(split_part(l$.slots, '.', 2)))))::HUGEINT)
            // ('10' || repeat('0', 12 - least(12, len(split_part(l$.slots, '.', 2)))))::HUGEINT
        )::VARCHAR || repeat('0', len(split_part(l$.slots, '.', 2)) - 12),
        negative: amount < 0,
        fill: NOT regexp_matches(template, '(?i)^FM')
    }
)[1];

CREATE MACRO number_digits(n) AS {
    tokens: n.tokens,
    whole: n.whole,
    fill: n.fill,
    negative: n.negative AND trim(n.rounded, '0') <> '',
    signed: list_has_any(list_transform(n.tokens, lambda t$: upper(t$)), ['S', 'MI', 'PR', 'SG']),
    digits: CASE
        WHEN len(ltrim(n.rounded, '0')) > len(n.slots) THEN repeat('#', len(n.slots))
        ELSE lpad(ltrim(n.rounded, '0'), len(n.slots)::INT, '0')
    END,
    -- The first and the last digit that are shown.
    first: greatest(1, least(
        len(n.slots) - len(ltrim(n.rounded, '0')) + 1,
        nullif(strpos(n.slots, '0'), 0),
        n.whole + (len(n.slots) > n.whole AND (n.fill OR trim(n.rounded, '0') <> '' OR n.slots LIKE '%0%'))::INT
    )),
    last: CASE WHEN n.fill THEN len(n.slots) ELSE greatest(
        n.whole, len(rtrim(n.slots, '9')), len(rtrim(lpad(n.rounded, len(n.slots)::INT, '0'), '0'))
    ) END
};

CREATE MACRO number_sign(n) AS CASE
    WHEN upper(n.tokens[1]) = 'S' THEN CASE WHEN n.negative THEN '-' ELSE '+' END
    WHEN upper(n.tokens[-1]) = 'PR' AND n.negative THEN '<'
    WHEN n.signed AND upper(n.tokens[-1]) <> 'PR' THEN ''
    WHEN n.negative THEN '-'
    ELSE repeat(' ', n.fill::INT)
END;

CREATE MACRO number_text(n) AS array_to_string(list_transform(
    list_transform(n.tokens, lambda t$, i$: {
        token: t$, position: i$, digit: len(list_filter(n.tokens[:i$], lambda d$: d$ IN ('0', '9')))
    }),
    lambda t$: CASE
        WHEN t$.token IN ('0', '9') THEN CASE
            WHEN t$.digit < n.first THEN repeat(' ', n.fill::INT)
            WHEN t$.digit = n.first AND t$.digit <= n.whole THEN @number_sign(n) || n.digits[t$.digit]
            WHEN t$.digit <= n.last THEN n.digits[t$.digit]
            ELSE ''
        END
        WHEN t$.token = '.' THEN CASE WHEN n.first > n.whole THEN @number_sign(n) ELSE '' END || '.'
        WHEN t$.token = ',' THEN CASE WHEN t$.digit >= n.first THEN ',' ELSE repeat(' ', n.fill::INT) END
        WHEN upper(t$.token) = 'S' AND t$.position = 1 THEN ''
        WHEN upper(t$.token) IN ('S', 'SG') THEN CASE WHEN n.negative THEN '-' ELSE '+' END
        WHEN upper(t$.token) = 'MI' THEN CASE WHEN n.negative THEN '-' ELSE repeat(' ', n.fill::INT) END
        WHEN upper(t$.token) = 'PL' THEN CASE WHEN n.negative THEN repeat(' ', n.fill::INT) ELSE '+' END
        WHEN upper(t$.token) = 'PR' THEN CASE WHEN n.negative THEN '>' ELSE repeat(' ', n.fill::INT) END
        WHEN regexp_matches(t$.token, '^[EVRevr]$') THEN error('to_char: the pattern "' || t$.token || '" is not supported')
        ELSE trim(t$.token, '"')
    END
), '');

CREATE MACRO is_plain_template(template) AS
    regexp_full_match(template, '(YYYY|MM|DD|HH24|MI|SS|[-/:., ])*') AND NOT regexp_matches(template, 'DDD|SSS');

CREATE MACRO plain_time_text(moment, template) AS list_transform(
    [{
        moment: moment,
        format: replace(replace(replace(replace(replace(replace(
            template, 'YYYY', '{0:04d}'), 'MM', '{1:02d}'), 'DD', '{2:02d}'), 'HH24', '{3:02d}'), 'MI', '{4:02d}'), 'SS', '{5:02d}'
        )
    }],
    lambda a$: format(
        a$.format, year(a$.moment), month(a$.moment), day(a$.moment), hour(a$.moment), minute(a$.moment), second(a$.moment)
    )
)[1];

-- Every branch must bind for every type, so each one casts. Those that `typeof` rules out never run.
CREATE MACRO any_text(value, template) AS list_transform([{value: value, template: template::VARCHAR}], lambda a$: CASE
    WHEN a$.value IS NULL THEN NULL
    WHEN regexp_matches(typeof(a$.value), '^(DATE|TIME|INTERVAL)') THEN list_transform(
        [{
            moment: CASE
                WHEN typeof(a$.value) = 'INTERVAL' THEN TIMESTAMP '2000-01-01' + a$.value::INTERVAL
                WHEN typeof(a$.value) = 'TIME' THEN DATE '2000-01-01' + a$.value::TIME
                ELSE a$.value::TIMESTAMP
            END,
            span: CASE WHEN typeof(a$.value) = 'INTERVAL' THEN a$.value::INTERVAL END,
            has_zone: typeof(a$.value) IN ('DATE', 'TIMESTAMP WITH TIME ZONE'),
            zone: CASE
                WHEN typeof(a$.value) IN ('DATE', 'TIMESTAMP WITH TIME ZONE') THEN timezone(a$.value::TIMESTAMPTZ)
                ELSE 0
            END
        }],
        lambda v$: CASE WHEN isfinite(v$.moment) THEN @time_text(v$, a$.template) END
    )[1]
    ELSE list_transform(
        list_transform([@number_layout(a$.value::DECIMAL(38, 12), a$.template)], lambda n$: @number_digits(n$)),
        lambda n$: @number_text(n$)
    )[1]
END)[1];

-- `to_date` and `to_timestamp`. `strptime` cannot serve: it takes only a constant format, and no text beyond it.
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

-- What each field of the template finds, as ` YYYY=2024 MM=03`.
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

CREATE MACRO format_argument(specifier, arguments, number) AS list_transform(
    [CASE
        WHEN specifier[-1] NOT IN ('s', 'I', 'L') THEN error('unrecognized format() type specifier "' || specifier[-1] || '"')
        WHEN number > len(arguments) THEN error('too few arguments for format()')
        WHEN specifier[-1] = 's' THEN coalesce(arguments[number], '')
        WHEN specifier[-1] = 'L' THEN @quote_nullable(arguments[number])
        ELSE coalesce(@quote_ident(arguments[number]), error('null values cannot be formatted as an SQL identifier'))
    END],
    lambda text$: CASE WHEN contains(specifier, '-') THEN text$ ELSE '' END
        || repeat(' ', coalesce(TRY_CAST(regexp_extract(specifier, '(\d+).$', 1) AS INTEGER), 0) - len(text$))
        || CASE WHEN contains(specifier, '-') THEN '' ELSE text$ END
)[1];
