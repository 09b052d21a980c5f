// Choosing a share's tables: Browse, Wildcard, and the list of what is chosen.

import { call, path } from "../api.js";
import { Button, IconButton, Tabs, TextField, Tick, submitting } from "../ui/controls.js";
import { Badge, Failure, Note } from "../ui/display.js";
import { count } from "../ui/format.js";
import { useAction, useApp, useLoad } from "../ui/hooks.js";
import { Icon } from "../ui/icons.js";
import { html, useState } from "../ui/preact.js";
import { SchemaTree } from "../ui/schema_tree.js";
import { addSelections, keyOf, removeSelection, summaryOf, tickSchema, tickTable, untickTable } from "./draft.js";

const TYPING_MILLISECONDS = 250;
const LISTED_AT_FIRST = 50;

const matched = (number) => count(number, "table or view", "tables and views");

export function Selection(props) {
  const [tab, setTab] = useState("browse");
  if (!props.draft.isFiltering) return html`<${Browse} ...${props} />`;
  return html`<${Tabs} label="How to select" tabs=${{ browse: "Browse", wildcard: "Wildcard" }} value=${tab} onValue=${setTab} />
    <${tab === "browse" ? Browse : Wildcard} ...${props} />
    <${Selections} ...${props} />`;
}

function Browse({ schemas, draft, states, change, openKey, onConfigure }) {
  const { say } = useApp();
  const isWhole = (schema) =>
    !draft.isFiltering || draft.selections.some((selection) => selection.whole_schema === schema.name);
  const schemaRow = (schema) => html`<label class="grow row">
    <${Tick} aria-label="All of schema ${schema.name}" checked=${isWhole(schema)} disabled=${!draft.isFiltering}
      mixed=${!isWhole(schema) && schema.tables.some((table) => states.get(keyOf(schema.name, table.name)).isShared)}
      onChange=${() => change(tickSchema(draft, states, schema, !isWhole(schema)))} />
    <${Icon} name="folder" /><span class="name">${schema.name}</span>
    ${isWhole(schema) && html`<span class="help name">and tables added later</span>`}
  </label>`;
  const tableRow = (schema, table) => {
    const [state, label] = [states.get(keyOf(schema.name, table.name)), `${schema.name}.${table.name}`];
    const toggle = () => {
      if (state.isShared && isWhole(schema))
        say(`The schema ${schema.name} is now a fixed list: tables added later stay hidden.`);
      change((state.isShared ? untickTable : tickTable)(draft, state));
    };
    return html`<label class="grow row ${state.key === openKey ? "open" : ""}" title=${state.wildcard ? `Included by ${state.wildcard}` : table.name}>
        <${Tick} aria-label=${label} checked=${state.isShared} disabled=${!draft.isFiltering || Boolean(state.wildcard)} onChange=${toggle} />
        <${Icon} name=${table.kind} />
        <span class="lines">
          <span class="name">${table.name}</span>
          ${state.settings && html`<span class="summary">${summaryOf(state.settings) || "fixed list of columns"}</span>`}
        </span>
      </label>
      ${
        state.saved && !state.saved.settings
          ? html`<${Badge} title="Its secure view can be changed only with SQL">custom SQL<//>`
          : html`<${Button} kind="small configure" aria-label="Configure ${label}" onClick=${(event) => onConfigure({ openKey: state.key, opener: event.currentTarget })}>Configure<//>`
      }`;
  };
  return html`<${SchemaTree} schemas=${schemas} schemaRow=${schemaRow} tableRow=${tableRow} />`;
}

function Wildcard({ database, change }) {
  const [[text, setText], adding] = [useState(""), useAction()];
  const match = (signal) => call("POST", path`/databases/${database}/patterns`, { patterns: [text] }, signal);
  const typed = useLoad((signal) => text.trim() && match(signal), text, TYPING_MILLISECONDS);
  const add = () =>
    adding.run(async () => {
      const { matches } = await match();
      change((latest) => addSelections(latest, matches));
      setText((latest) => (latest === text ? "" : latest));
    });
  const found = text.trim() ? typed.data?.matches : null;
  const help = found
    ? found.map((each) => `${each.pattern} matches ${matched(each.count)}.`).join(" ")
    : "Write schema.table, with * for any part of either: reporting.*, *.orders, fact_*";
  return html`<form class="inline top" onSubmit=${submitting(add)}>
      <${TextField} label="Pattern" hideLabel code placeholder="reporting.fact_*" value=${text} onValue=${setText} help=${help}
        error=${found?.find((each) => each.error)?.error} />
      <${Button} type="submit" disabled=${!text.trim()}>Add pattern<//>
    </form>
    <${Failure} error=${adding.error} />`;
}

function Selections({ database, draft, states, change }) {
  const [limit, setLimit] = useState(LISTED_AT_FIRST);
  const patterns = draft.selections.map((selection) => selection.pattern);
  const list = useLoad(
    (signal) => call("POST", path`/databases/${database}/patterns`, { patterns }, signal),
    patterns,
    4 * TYPING_MILLISECONDS,
  );
  const shared = [...states.values()].filter((state) => state.isShared);
  const row = (words, note, error, onRemove) => html`<li key=${words}>
    <code class="name">${words}</code>
    <span class=${error ? "field-error" : "help"}>${error ?? note}</span>
    <${IconButton} icon="close" label="Remove ${words}" onClick=${onRemove} />
  </li>`;
  const listed = draft.selections.filter((selection, index) => index < limit || selection.error);
  const alone = shared.filter((state) => !state.isMatched);
  return html`<section class="selections" aria-label="Selections">
    <h2>Selections <span class="help">${matched(shared.length)} in all</span></h2>
    ${!shared.length && !listed.length && html`<${Note}><p>Nothing is selected, so this share exposes no table.</p><//>`}
    <ul>
      ${listed.map((each) => row(each.pattern, matched(each.count), each.error, () => change(removeSelection(draft, states, each))))}
      ${alone.map((state) => row(state.table.pattern, "by its secure view", null, () => change(untickTable(draft, state))))}
    </ul>
    ${listed.length < patterns.length && html`<${Button} kind="small" onClick=${() => setLimit(Infinity)}>Show all ${patterns.length}<//>`}
    <${Failure} error=${!list.loading && list.data?.error && { message: list.data.error }} />
  </section>`;
}
