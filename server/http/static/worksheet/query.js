// Runs SQL through POST /query, whose JSON has its columns, each row and its end on a line of their own.

import { ApiError, send } from "../api.js";
import { saveReply } from "../ui/download.js";
import { ownTimeZone } from "../ui/format.js";

// A tab that held much more could be killed, with the user's unsaved text in it.
export const MAX_RESULT_BYTES = 256_000_000;

/** A result's rows. They stay the text that came, in blocks of lines, and only those that are shown are parsed. */
class Rows {
  blocks = [];
  length = 0;

  add(text) {
    const first = this.length;
    for (let at = -1; (at = text.indexOf("\n", at + 1)) >= 0; ) this.length++;
    this.blocks.push({ text, first, end: this.length });
  }

  slice(from, to) {
    return this.blocks
      .filter(({ first, end }) => first < to && end > from)
      .flatMap(({ text, first, end }) => text.split("\n", Math.min(to, end) - first).slice(Math.max(from - first, 0)))
      .map((line) => JSON.parse(line.replace(/^,|,$/g, "")));
  }
}

const MAY_HAVE_RUN = "If the SQL changes something, check whether it did before you run it again.";
const cutShort = () => new ApiError(0, { detail: "The connection was lost before the end of the result.", hint: MAY_HAVE_RUN });

const inOwnZone = (request) => ({ ...request, time_zone: ownTimeZone() });

/**
 * Gives `{columns, rows, tag, notices}` once the whole result has come, or `{columns, rows, isCut}` at the bound on
 * memory. Any other ending throws. `onProgress` is given the columns and the rows so far.
 */
export async function runQuery(request, signal, onProgress) {
  const response = await send("POST", "/query", { ...inOwnZone(request), as_text: true, reads_last_line: true }, { signal }).catch((error) => {
    throw error.status === 0 ? Object.assign(error, { hint: MAY_HAVE_RUN }) : error;
  });
  const [reader, decoder, rows] = [response.body.getReader(), new TextDecoder(), new Rows()];
  let [columns, pending, size] = [null, "", 0];
  while (size <= MAX_RESULT_BYTES) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    signal?.throwIfAborted();
    size += value?.length ?? 0;
    const text = done ? "\n" : decoder.decode(value, { stream: true });
    const whole = text.lastIndexOf("\n") + 1;
    let lines = whole ? pending + text.slice(0, whole) : "";
    pending = whole ? text.slice(whole) : pending + text;
    if (!columns && lines) {
      const end = lines.indexOf("\n") + 1;
      [{ columns }, lines] = [parsed(`${lines.slice(0, end)}]}`), lines.slice(end)];
    }
    // A row starts with a bracket or a comma, and no value holds a line break.
    const ending = /(?<=^|\n)(?!,?\[|$)/.exec(lines)?.index ?? lines.length;
    if (ending < lines.length) return rows.add(lines.slice(0, ending)), { ...outcomeOf(lines.slice(ending)), columns, rows };
    if (done) throw cutShort();
    if (lines) (rows.add(lines), onProgress?.({ columns, rows }));
  }
  reader.cancel();
  if (!columns) throw cutShort();
  return { columns, rows, isCut: true };
}

function outcomeOf(line) {
  if (line.startsWith("]")) return parsed(`{"rows": [${line}`);
  throw new ApiError(0, parsed(line.slice(Math.max(line.indexOf("{"), 0))).error);
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw cutShort();
  }
}

export const FORMATS = {
  csv: { words: "CSV for a spreadsheet", accept: "text/csv", extension: "csv", options: { for_spreadsheet: true } },
  exact: { words: "CSV, exact", accept: "text/csv", extension: "csv" },
  xlsx: { words: "Excel (xlsx)", accept: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", extension: "xlsx" },
  parquet: { words: "Parquet", accept: "application/vnd.apache.parquet", extension: "parquet" },
};

/** Runs the request again, where it can change nothing. The browser is given a file only once all of it has come. */
export async function download(request, { accept, extension, options }, name, signal) {
  const body = { ...inOwnZone(request), ...options, read_only: true };
  const response = await send("POST", "/query", body, { signal, accept });
  const hint = "The statement failed part-way, the format cannot hold the result, or the connection was lost.";
  await saveReply(response, `${name}.${extension}`, signal, hint);
}

const CATALOG = `SELECT table_schema, table_name, table_type, column_name, data_type
FROM information_schema.columns JOIN information_schema.tables USING (table_catalog, table_schema, table_name)
WHERE table_catalog = current_database() AND table_schema NOT IN ('information_schema', 'pg_catalog')
ORDER BY table_schema, table_name, ordinal_position`;

/** Lists schemas with their tables and columns. It is a query like any other, so it finds only what the user may see. */
export async function loadSchemas(database, signal) {
  const { rows } = await runQuery({ database, sql: CATALOG }, signal);
  const grouped = (all, index) => [...Map.groupBy(all, (row) => row[index])];
  return grouped(rows.slice(0, rows.length), 0).map(([schema, inSchema]) => ({
    name: schema,
    tables: grouped(inSchema, 1).map(([name, found]) => ({
      ...{ schema, name, kind: found[0][2] === "VIEW" ? "view" : "table" },
      columns: found.map(([, , , name, type]) => ({ name, type })),
    })),
  }));
}
