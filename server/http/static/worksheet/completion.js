// Completes the names of a catalog, which the user's own query of information_schema has listed.
// CodeMirror's completion for SQL offers no column without its table's name, and tells upper from lower case.

import { fold } from "../ui/format.js";
import { ifNotIn, syntaxTree } from "../vendor/codemirror.js";
import { FUNCTIONS, KEYWORDS, quoted, tablePath, TYPES } from "./dialect.js";

const WORD = String.raw`[\p{L}_][\p{L}\p{N}_$]*`;
const NAME = String.raw`(?:${WORD}|"(?:[^"]|"")+")`;
// This finds the name before a dot, if there is one, and what is typed of the next.
const TYPED = new RegExp(String.raw`(?:(${NAME})\.)?(${WORD})?$`, "u");
const TYPED_IN_QUOTES = new RegExp(String.raw`(?:(${NAME})\.)?("[^"]*)$`, "u");
// This finds each name, with its schema and the word after it, which may be its alias.
const MENTION = new RegExp(String.raw`(?:(${NAME})\.)?(${NAME})(?=(?:\s+(?:as\s+)?(${NAME}))?)`, "giu");
const NEAR_CHARS = 20_000;

const GENERAL = [
  ...[...KEYWORDS, ...TYPES].map((word) => ({ label: word.toUpperCase(), type: "keyword" })),
  ...FUNCTIONS.map((label) => ({ label, detail: "function" })),
];

const keyOf = (name = "") => fold(name.startsWith('"') ? name.slice(1, -1).replaceAll('""', '"') : name);

/** `schemas` gives the catalog as it is now. */
export const completing = (schemas) =>
  ifNotIn(["String", "LineComment", "BlockComment", "Number"], (context) => {
    const { state, pos } = context;
    const node = syntaxTree(state).resolveInner(pos, -1);
    const isInQuotes = node.name === "QuotedIdentifier";
    const before = state.sliceDoc(Math.max(state.doc.lineAt(pos).from, pos - 600), pos);
    if (isInQuotes && pos === node.to && pos > node.from + 1 && before.endsWith('"')) return null;
    const [, parent, typed = ""] = (isInQuotes ? TYPED_IN_QUOTES : TYPED).exec(before) ?? [];
    if (!parent && !typed && !context.explicit) return null;
    const names = namesAt(schemas(), statementAround(state, pos), keyOf(parent));
    const from = pos - typed.length;
    const general = parent ? [] : GENERAL.filter(({ label }) => fold(label).startsWith(fold(typed)));
    if (!isInQuotes) return { from, options: [...names, ...general], validFor: /^[\p{L}\p{N}_$]+$/u };
    const replacing = (text) => (view) => {
      const to = state.sliceDoc(pos, pos + 1) === '"' ? pos + 1 : pos;
      view.dispatch({ changes: { from, to, insert: text }, selection: { anchor: from + text.length } });
    };
    return { from: from + 1, options: names.map((name) => ({ ...name, apply: replacing(name.apply) })) };
  });

function statementAround(state, pos) {
  const top = syntaxTree(state).topNode;
  const found = top.childBefore(pos) ?? top;
  return state.sliceDoc(Math.max(found.from, pos - NEAR_CHARS), Math.min(found.to, pos + NEAR_CHARS));
}

/** With no `parent`, the columns are those of the tables that the statement names, or else of any table. */
function namesAt(schemas, statement, parent) {
  const tables = schemas.flatMap((schema) => schema.tables);
  const byName = Map.groupBy(tables, (table) => fold(table.name));
  const mentions = [...statement.matchAll(MENTION)].flatMap(([, schema, name, alias]) =>
    (byName.get(keyOf(name)) ?? [])
      .filter((table) => fold(table.schema) === (keyOf(schema) || "main"))
      .map((table) => ({ table, names: [keyOf(name), keyOf(alias)] })),
  );
  const option = (name, detail, boost, apply = quoted(name)) => ({ label: name, detail, boost, apply });
  const columnsOf = (found, boost) => {
    const columns = new Map(found.flatMap((table) => table.columns).map((column) => [column.name, column]));
    return [...columns.values()].map((column) => option(column.name, column.type.toLowerCase(), boost));
  };
  if (parent) {
    const inSchema = tables.filter((table) => fold(table.schema) === parent);
    const named = mentions.filter(({ names }) => names.includes(parent)).map(({ table }) => table);
    return [...columnsOf(named), ...inSchema.map((table) => option(table.name, table.kind))];
  }
  const detailOf = (table) => (table.schema === "main" ? table.kind : `${table.kind} in ${table.schema}`);
  return [
    ...(mentions.length ? columnsOf(mentions.map(({ table }) => table), 3) : columnsOf(tables, -1)),
    ...tables.map((table) => option(table.name, detailOf(table), 2, tablePath(table.schema, table.name))),
    ...schemas.map((schema) => option(schema.name, "schema", 1)),
  ];
}
