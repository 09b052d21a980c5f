-- `to_char` of dates, times and intervals.

CREATE MACRO ordinal_suffix(number) AS CASE
    WHEN number % 100 BETWEEN 11 AND 13 OR number % 10 NOT IN (1, 2, 3) THEN 'th'
    ELSE ['st', 'nd', 'rd'][number % 10]
END;

-- Below, `v` holds a `moment`, an interval as `span`, and the `zone` in seconds.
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
    WHEN field = 'MONTH'
        THEN rpad(monthname(v.moment), CASE WHEN padded THEN 9 ELSE len(monthname(v.moment))::INT END, ' ')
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
                || CASE t$.suffix WHEN '' THEN '' WHEN 'th' THEN @ordinal_suffix(n$[1])
                    ELSE upper(@ordinal_suffix(n$[1])) END
            )[1],
            list_transform(
                -- `time_text` took the TH of `MONTH` for an ordinal suffix, so it is put back here.
                [@time_word(v, upper(t$.field || if(t$.field ILIKE 'mon', t$.suffix, '')), t$.mode = '')],
                lambda w$:
                    CASE t$.field WHEN upper(t$.field) THEN upper(w$) WHEN lower(t$.field) THEN lower(w$) ELSE w$ END
            )[1],
            t$.field
        )
    END
), '');

-- Every branch must bind for every type, so each one casts. Those that `typeof` rules out never run.
CREATE MACRO any_time_text(value, template) AS list_transform(
    [{
        moment: CASE
            WHEN typeof(value) = 'INTERVAL' THEN TIMESTAMP '2000-01-01' + value::INTERVAL
            WHEN typeof(value) = 'TIME' THEN DATE '2000-01-01' + value::TIME
            ELSE value::TIMESTAMP
        END,
        span: CASE WHEN typeof(value) = 'INTERVAL' THEN value::INTERVAL END,
        has_zone: typeof(value) IN ('DATE', 'TIMESTAMP WITH TIME ZONE'),
        zone: CASE
            WHEN typeof(value) IN ('DATE', 'TIMESTAMP WITH TIME ZONE') THEN timezone(value::TIMESTAMPTZ)
            ELSE 0
        END,
        template: template::VARCHAR
    }],
    lambda v$: CASE WHEN isfinite(v$.moment) THEN @time_text(v$, v$.template) END
)[1];
