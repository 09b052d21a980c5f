-- `to_char` of numbers.

-- Below, `n` holds the `tokens` of the template, and what `number_layout` works out from them.
CREATE MACRO number_layout(amount, template, keeps_minus) AS list_transform(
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
        minus: keeps_minus,
        fill: NOT regexp_matches(template, '(?i)^FM')
    }
)[1];

-- PostgreSQL counts the zero before the point as a digit.
CREATE MACRO number_overflows(n) AS len(ltrim(n.rounded, '0')) > len(n.slots) OR (n.whole = 0 AND n.rounded <> '');

CREATE MACRO number_digits(n) AS {
    tokens: n.tokens,
    whole: n.whole,
    fill: n.fill,
    negative: n.minus OR n.negative AND trim(n.rounded, '0') <> '',
    signed: list_has_any(list_transform(n.tokens, lambda t$: upper(t$)), ['S', 'MI', 'PR', 'SG']),
    digits: CASE
        WHEN @number_overflows(n) THEN repeat('#', len(n.slots))
        ELSE lpad(ltrim(n.rounded, '0'), len(n.slots)::INT, '0')
    END,
    -- These are the positions of the first and the last digit that are shown.
    first: greatest(1, least(
        len(n.slots) - len(ltrim(n.rounded, '0')) + 1,
        nullif(strpos(n.slots, '0'), 0),
        n.whole + (len(n.slots) > n.whole AND (n.fill OR trim(n.rounded, '0') <> '' OR n.slots LIKE '%0%'))::INT
    )),
    last: CASE WHEN n.fill OR @number_overflows(n) THEN len(n.slots) ELSE greatest(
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
        WHEN regexp_matches(t$.token, '^[EVRTBevrtb]$')
            THEN error('to_char: the pattern "' || t$.token || '" is not supported')
        ELSE trim(t$.token, '"')
    END
), '');
