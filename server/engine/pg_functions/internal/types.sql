-- Parts of the functions that go by the type of a value.

-- Casts the value to the type of `example` if the constant `is_wanted` holds. A CASE would give both branches one
-- type, and DuckDB cannot choose between a macro's typed overloads inside a window.
CREATE MACRO converted(value, is_wanted, example) AS
    cast_to_type(value, struct_extract({same: value, other: example}, if(is_wanted, 'other', 'same')));

CREATE MACRO float_text(text) AS
    replace(replace(regexp_replace(text, '\.0$', ''), 'inf', 'Infinity'), 'nan', 'NaN');

-- PostgreSQL writes `mons`, a plural for -1, and a plus sign on a part that follows a negative one.
CREATE MACRO interval_text(text) AS regexp_replace(
    regexp_replace(replace(text, 'month', 'mon'), '(-1 (?:year|mon|day))\b', '\1s', 'g'),
    '(-\d+ [a-z]+ )(\d)', '\1+\2', 'g'
);
