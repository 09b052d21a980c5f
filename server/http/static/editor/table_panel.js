// One table's rows and columns, and a preview of what a reader gets.

import { call, path } from "../api.js";
import { AccountPicker } from "../ui/account_picker.js";
import { Button, Choices, Select, TextField } from "../ui/controls.js";
import { DataRows, Facts, Failure, Loaded, Note } from "../ui/display.js";
import { count, fold, number } from "../ui/format.js";
import { useLoad } from "../ui/hooks.js";
import { html, useLayoutEffect, useRef } from "../ui/preact.js";
import { setSettings } from "./draft.js";

const ROWS = { all: ["All rows"], some: ["Only rows matching"] };
const SETTINGS = [
  ["visible", "Visible"],
  ["hidden", "Hidden"],
  ["null", "Masked as NULL"],
  ["custom", "Custom masking"],
];
const TYPING_MILLISECONDS = 300;

export function TablePanel({ database, draft, state, change, inert, opener, onDone, ...viewer }) {
  const names = { schema_name: state.schema.name, table_name: state.table.name };
  const detail = useLoad((signal) => call("POST", "/explorer/columns", { source: { database }, ...names }, signal));
  const [heading, label] = [useRef(), `${names.schema_name}.${names.table_name}`];
  useLayoutEffect(() => {
    heading.current.focus();
    return () => opener.focus();
  }, []);
  const onSettings = (settings) => change(setSettings(draft, state, settings));
  const body = ({ columns }) => {
    const given = draft.edits.has(state.key) ? draft.edits.get(state.key) : state.saved?.settings;
    const byName = new Map(given?.columns.map((column) => [fold(column.name), column]));
    const unset = (name) => ({ name, setting: given ? "hidden" : "visible", mask: "" });
    const settings = {
      ...names,
      row_filter: given?.row_filter ?? null,
      columns: columns.map(({ name }) => byName.get(fold(name)) ?? unset(name)),
    };
    return html`<${Settings} ...${{ database, settings, onSettings }} types=${columns.map((column) => column.type)} ...${viewer} />`;
  };
  return html`<aside class="panel" inert=${inert} aria-label="Settings of ${label}" onKeyDown=${(event) => event.key === "Escape" && onDone()}>
    <header>
      <h2 class="name" tabindex="-1" ref=${heading}>${label}</h2>
      <${Button} disabled=${!state.settings} onClick=${() => onSettings(null)}>Reset<//>
      <${Button} kind="primary" onClick=${onDone}>Done<//>
    </header>
    <div class="stack"><${Loaded} from=${detail}>${body}<//></div>
  </aside>`;
}

function Settings({ database, settings, types, onSettings, viewAs, onViewAs }) {
  const request = { table: settings, view_as: viewAs };
  const preview = useLoad(
    (signal) => call("POST", path`/databases/${database}/preview`, request, signal),
    request,
    TYPING_MILLISECONDS,
  );
  const lastFilter = useRef("");
  lastFilter.current = settings.row_filter ?? lastFilter.current;
  const faults = preview.data?.faults;
  const setFilter = (filter) => onSettings({ ...settings, row_filter: filter });
  const columnRow = (column, index) => {
    const set = (changes) =>
      onSettings({ ...settings, columns: settings.columns.with(index, { ...column, ...changes }) });
    return html`<li key=${column.name} class=${column.setting}>
      <span class="name" title=${column.name}>${column.name}</span>
      <span class="help name" title=${types[index]}>${types[index]}</span>
      <${Select} label="Visibility of ${column.name}" hideLabel options=${SETTINGS} value=${column.setting} onValue=${(setting) => set({ setting })} />
      ${
        column.setting === "custom" &&
        html`<${TextField} label="Mask of ${column.name}" hideLabel code rows="1" placeholder="'***'" value=${column.mask} onValue=${(mask) => set({ mask })}
        error=${faults && Object.hasOwn(faults.masks, column.name) && faults.masks[column.name]} />`
      }
    </li>`;
  };
  return html`<div class="field">
      <${Choices} legend="Rows" options=${ROWS} value=${settings.row_filter === null ? "all" : "some"}
        onValue=${(rows) => setFilter(rows === "all" ? null : lastFilter.current)} />
      ${
        settings.row_filter !== null &&
        html`<${TextField} label="Row filter" hideLabel code rows="1" placeholder="region = 'EU'" value=${settings.row_filter} onValue=${setFilter}
        error=${faults?.row_filter} help="A WHERE clause's condition. It can ask who is reading: current_email(), is_role_in_session('hr')." />`
      }
    </div>
    <fieldset><legend>Columns</legend><ul class="column-settings">${settings.columns.map(columnRow)}</ul></fieldset>
    <${Summary} settings=${settings} preview=${preview.data} />
    <section class="stack tight" aria-label="Preview" aria-busy=${preview.loading}>
      <div class="preview-head"><h3>Preview</h3><${AccountPicker} label="View as" none="Myself" value=${viewAs} onValue=${onViewAs} /></div>
      <${Loaded} from=${preview}>${previewOf}<//>
    </section>`;
}

function previewOf({ faults, sample }) {
  if (faults?.table) return html`<${Failure} error=${{ message: faults.table }} />`;
  if (faults) return html`<${Note} tone="warn"><p>The preview waits until every setting is valid.</p><//>`;
  return html`<${DataRows} label="Preview rows" sample=${sample} whenEmpty="This reader gets none of the sampled rows." />`;
}

function Summary({ settings, preview }) {
  const named = (...kinds) =>
    settings.columns.filter((column) => kinds.includes(column.setting)).map((column) => column.name);
  const sampled = preview?.sample
    ? `${number(preview.shared_row_count)} of ${count(preview.source_row_count, "sampled row")}`
    : "Filtered";
  const facts = [
    ["Rows", settings.row_filter === null ? "All" : sampled],
    ["Visible", `${number(named("visible").length)} of ${count(settings.columns.length, "column")}`],
    ["Masked", named("null", "custom").join(", ") || "None"],
    ["Hidden", named("hidden").join(", ") || "None"],
  ];
  return html`<section class="field" aria-label="Visibility summary"><h3>Visibility summary</h3><${Facts} facts=${facts} /></section>`;
}
