// The words of DuckDB's SQL that the editor colours and completes.

import { SQLDialect } from "../vendor/codemirror.js";
import { fold } from "../ui/format.js";

const words = (text) => text.trim().split(/\s+/);

/** A name that is one of these must be quoted, in at least some places. */
const RESERVED = words(`
  all analyse analyze and anti any array as asc asof asymmetric at authorization between binary both by case cast check
  collate collation column columns concurrently constraint create cross default deferrable desc describe distinct do else
  end except exists false fetch for foreign freeze from full glob group having ilike in initially inner intersect into is
  isnull join lambda lateral leading left like limit natural not notnull null offset on only or order outer overlaps pivot
  pivot_longer pivot_wider placing positional primary qualify references returning right select semi show similar some
  summarize symmetric table tablesample then to trailing true union unique unpack unpivot using variadic verbose when where
  window with current_catalog current_date current_role current_schema current_time current_timestamp current_user
  session_user user`);

export const KEYWORDS = [
  ...RESERVED,
  ...words(`
    alter attach begin commit copy database delete drop exclude explain filter first following grant insert interval last
    macro nulls over partition preceding recursive rename replace revoke rollback rows sample schema set share tables temp
    unbounded update use values view`),
];

export const TYPES = words(`
  bigint blob boolean date decimal double float hugeint int integer json numeric smallint struct text time timestamp
  timestamptz uuid varchar`);

export const FUNCTIONS = words(`
  abs any_value approx_count_distinct arg_max arg_min avg ceil coalesce concat contains count current_attribute
  current_email date_diff date_part date_trunc dense_rank extract floor greatest lag lead least length list lower max
  median min now nullif quantile_cont rank regexp_extract regexp_matches regexp_replace round row_number session_roles
  split_part starts_with stddev strftime string_agg strptime substring sum trim try_cast unnest upper`);

export const { language } = SQLDialect.define({
  keywords: KEYWORDS.filter((word) => !["true", "false", "null"].includes(word)).join(" "),
  types: TYPES.join(" "),
  doubleDollarQuotedStrings: true,
  operatorChars: "+-*/<>=~!@#%^&|",
});

/** Writes a name as SQL, with quotes only if it needs them. */
export const quoted = (name) =>
  /^[a-z_]\w*$/i.test(name) && !RESERVED.includes(fold(name)) ? name : `"${name.replaceAll('"', '""')}"`;

export const tablePath = (schema, table) => (schema === "main" ? "" : `${quoted(schema)}.`) + quoted(table);
