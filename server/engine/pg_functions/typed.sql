-- What the translator calls where PostgreSQL's answer depends on a type that only the binder knows, such as that
-- of a column of a file, or of one of DuckDB's own functions.
-- `typeof` is a constant once it is bound, so a branch that it rules out never runs.

CREATE MACRO postgres_summand(value) AS
    @converted(value, typeof(value) IN ('BIGINT', 'UBIGINT', 'HUGEINT'), NULL::DECIMAL(38, 0));

CREATE MACRO postgres_zoned(value) AS @converted(value, typeof(value) = 'DATE', NULL::TIMESTAMPTZ);
CREATE MACRO postgres_trunc_zoned(field, value) AS
    @converted(date_trunc(field, value), typeof(value) = 'DATE', NULL::TIMESTAMPTZ);

-- PostgreSQL keeps 15 digits of a float. DuckDB would turn 1234567890.12 into 1234567890.1199998976.
CREATE MACRO postgres_numeric(value) AS CASE typeof(value)
    WHEN 'DOUBLE' THEN printf('%.15g', value::DOUBLE)::DECIMAL(38, 10)
    WHEN 'FLOAT' THEN printf('%.6g', value::DOUBLE)::DECIMAL(38, 10)
    ELSE value::DECIMAL(38, 10)
END;

CREATE MACRO postgres_round(value) AS
    CASE WHEN typeof(value) IN ('DOUBLE', 'FLOAT') THEN round_even(value, 0) ELSE round(value) END;

-- A quotient or an average of decimals is a double here, so 1.005 is stored as slightly less and would round down.
-- Adding about five units in the last place undoes that. Beyond 12 digits, the addition could itself change the result.
CREATE MACRO postgres_round_numeric(value, places) AS round(
    invoke(
        lambda v$: CASE WHEN typeof(v$) = 'DOUBLE' AND abs(v$) < 10 ** (12 - places)
            THEN cast_to_type(v$ * (1 + 1e-15), v$) ELSE v$ END,
        value
    ),
    places
);
-- DuckDB rounds only to a constant number of places. Tableau passes an expression.
CREATE MACRO postgres_round_to(value, places) AS @postgres_round_numeric(value * 10 ** places, 0) / 10 ** places;

CREATE MACRO postgres_scalar_text(value) AS CASE
    WHEN typeof(value) IN ('DOUBLE', 'FLOAT') THEN @float_text(value::VARCHAR)
    WHEN typeof(value) = 'INTERVAL' THEN @interval_text(value::VARCHAR)
    ELSE value::VARCHAR
END;
CREATE MACRO postgres_output(value) AS
    CASE WHEN typeof(value) = 'BOOLEAN' THEN left(value::VARCHAR, 1) ELSE @postgres_scalar_text(value) END;

-- Metabase passes the pattern of `substring(x FROM pattern)` as a parameter.
CREATE MACRO postgres_substring_from(string, start) AS CASE
    WHEN typeof(start) = 'VARCHAR' THEN @postgres_substring_by_pattern(string, start::VARCHAR)
    ELSE @postgres_substring(string, start)
END;
