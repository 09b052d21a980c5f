// What the editor holds, and what follows from it. No markup and no requests.
//
//   selections  the include patterns, each as the API's PatternMatch
//   saved       the share's secure views as they are stored, by their table's key
//   edits       each changed table's settings, or null once it is reset
//   unticked    tables that were taken out. A secure view is shared whatever the patterns say, so theirs must go.
//               It stays while a pattern matches the table, which would otherwise be shared raw.

import { count, fold } from "../ui/format.js";

export const keyOf = (schemaName, tableName) => JSON.stringify([fold(schemaName), fold(tableName)]);

export function newDraft(name, saved, selections) {
  const views = saved?.secure_views ?? [];
  const isFiltering = saved ? saved.include_pattern !== null : true;
  return {
    name,
    access: saved?.access ?? "RESTRICTED",
    visibility: saved?.visibility ?? "DISCOVERABLE",
    update: saved?.update ?? "AUTOMATIC",
    isCustom: Boolean(saved) && (isFiltering || views.some((view) => view.replaces)),
    isFiltering: isFiltering || !views.some((view) => view.replaces),
    selections,
    saved: new Map(views.map((view) => [keyOf(view.schema_name, view.table_name), view])),
    edits: new Map(),
    unticked: new Set(),
  };
}

/** Returns each table and view by its key, with what the draft does to it. */
export function tableStates(draft, schemas) {
  const isFiltering = draft.isCustom && draft.isFiltering;
  const wholeSchemas = new Set(draft.selections.map((selection) => selection.whole_schema));
  const [literal, wildcards] = [new Set(), new Map()];
  for (const selection of draft.selections) {
    for (const table of selection.tables)
      selection.is_literal ? literal.add(table) : wildcards.set(table, selection.pattern);
  }
  const states = new Map();
  for (const schema of schemas) {
    for (const table of schema.tables) {
      const key = keyOf(schema.name, table.name);
      const [saved, wildcard] = [draft.saved.get(key), isFiltering && wildcards.get(table.pattern)];
      const isMatched =
        !isFiltering || wholeSchemas.has(schema.name) || literal.has(table.pattern) || Boolean(wildcard);
      const isKept = isMatched || !draft.unticked.has(key);
      const edited = draft.edits.has(key) ? draft.edits.get(key) : saved?.settings;
      const isCustomSql = isKept && Boolean(saved) && !saved.settings;
      const hasRules = draft.isCustom && isKept && edited && (!draft.edits.has(key) || summaryOf(edited));
      const settings = hasRules ? edited : null;
      const isShared = isMatched || isCustomSql || Boolean(settings);
      states.set(key, { key, schema, table, saved, wildcard, isMatched, isCustomSql, settings, isShared });
    }
  }
  return states;
}

/** Turns the draft into the API's ShareEdit. */
export function editOf(draft, states, database, version) {
  const all = [...states.values()];
  return {
    database,
    version,
    access: draft.access,
    visibility: draft.visibility,
    update: draft.update,
    include_pattern:
      draft.isCustom && draft.isFiltering ? draft.selections.map((selection) => selection.pattern) : null,
    tables: all.filter((state) => state.settings && draft.edits.has(state.key)).map((state) => state.settings),
    drop: all
      .filter((state) => state.saved && !state.settings && !state.isCustomSql)
      .map((state) => ({ schema_name: state.schema.name, table_name: state.table.name })),
  };
}

export function summaryOf({ columns, row_filter: filter }) {
  const counted = (...settings) => columns.filter((column) => settings.includes(column.setting)).length;
  const [hidden, masked] = [counted("hidden"), counted("null", "custom")];
  const parts = [
    hidden && `${count(hidden, "column")} hidden`,
    masked && `${count(masked, "column")} masked`,
    filter !== null && "row filter",
  ];
  return parts.filter(Boolean).join(", ");
}

// Each of these gives the fields of the draft that change.

export function addSelections(draft, added) {
  const known = new Set(draft.selections.map((selection) => fold(selection.pattern)));
  return {
    selections: [
      ...draft.selections,
      ...added.filter(({ pattern }) => !known.has(fold(pattern)) && known.add(fold(pattern))),
    ],
  };
}

export function removeSelection(draft, states, removed) {
  const tables = new Set(removed.tables);
  const covered = [...states.values()].filter(
    ({ schema, table }) => schema.name === removed.whole_schema || tables.has(table.pattern),
  );
  return {
    selections: draft.selections.filter((selection) => selection !== removed),
    unticked: withKeys(draft.unticked, covered),
  };
}

export const tickTable = (draft, state) => addSelections(draft, [named(state.table)]);

/** Takes a table out. If its whole schema was selected, that becomes a fixed list of the other tables. */
export function untickTable(draft, state) {
  const selections = draft.selections.flatMap((selection) => {
    if (selection.whole_schema === state.schema.name)
      return state.schema.tables.filter((table) => table !== state.table).map(named);
    return selection.is_literal && selection.tables.includes(state.table.pattern) ? [] : [selection];
  });
  return { ...addSelections({ selections: [] }, selections), unticked: withKeys(draft.unticked, [state]) };
}

export function tickSchema(draft, states, schema, isTicked) {
  const tables = new Set(schema.tables.map((table) => table.pattern));
  const others = draft.selections.filter(
    (each) => each.whole_schema !== schema.name && !(each.is_literal && tables.has(each.tables[0])),
  );
  const whole = { pattern: schema.pattern, count: schema.tables.length, whole_schema: schema.name, tables: [] };
  if (isTicked) return { selections: [...others, whole] };
  return {
    selections: others,
    unticked: withKeys(
      draft.unticked,
      [...states.values()].filter((state) => state.schema === schema),
    ),
  };
}

/** Sets a table's settings. It also gets a pattern, unless it has been shared by its secure view alone. */
export function setSettings(draft, state, settings) {
  const standsAlone = state.saved && state.isShared && settings && summaryOf(settings);
  return {
    edits: new Map(draft.edits).set(state.key, settings),
    ...(!state.isMatched && !standsAlone && tickTable(draft, state)),
  };
}

const named = (table) => ({ pattern: table.pattern, count: 1, is_literal: true, tables: [table.pattern] });

const withKeys = (keys, states) => new Set([...keys, ...states.map((state) => state.key)]);
