// What stands beside the editor: the database's tables, and the user's saved queries.

import { call, path } from "../api.js";
import { IconButton, Tabs, TextField } from "../ui/controls.js";
import { Loaded } from "../ui/display.js";
import { moment } from "../ui/format.js";
import { useApp } from "../ui/hooks.js";
import { Icon } from "../ui/icons.js";
import { Confirm, FormDialog, Menu } from "../ui/overlays.js";
import { html, useState } from "../ui/preact.js";
import { SchemaTree } from "../ui/schema_tree.js";
import { quoted, tablePath } from "./dialect.js";

export function Side({ schemas, saved, onInsert, onOpen }) {
  const { me } = useApp();
  const [tab, setTab] = useState("tables");
  return html`<aside class="worksheet-side" aria-label="Tables and saved queries">
    <${Tabs} label="Lists" tabs=${{ tables: "Tables", ...(!me.only_reads && { saved: "Saved" }) }} value=${tab} onValue=${setTab} />
    ${
      tab === "tables"
        ? html`<${Loaded} from=${schemas}>${(found) => html`<${Tables} schemas=${found} onInsert=${onInsert} />`}<//>`
        : html`<${Loaded} from=${saved}>${(found) => html`<${SavedQueries} queries=${found} onOpen=${onOpen} onChange=${saved.reload} />`}<//>`
    }
  </aside>`;
}

function Tables({ schemas, onInsert }) {
  if (!schemas.length) return html`<p class="help">There are no tables here.</p>`;
  const schemaRow = (schema) => html`<span class="grow row"><${Icon} name="folder" /><span class="name">${schema.name}</span></span>`;
  const tableRow = (_, table) => html`<${TableEntry} table=${table} onInsert=${onInsert} />`;
  return html`<${SchemaTree} schemas=${schemas} schemaRow=${schemaRow} tableRow=${tableRow} />`;
}

function TableEntry({ table, onInsert }) {
  const [isOpen, setIsOpen] = useState(false);
  const column = ({ name, type }) => html`<button type="button" class="row plain" title="Insert ${name}" onClick=${() => onInsert(quoted(name))}>
    <span class="name grow">${name}</span><span class="name help">${type.toLowerCase()}</span>
  </button>`;
  return html`<div class="table-entry">
    <div class="row">
      <button type="button" class="grow row plain" title=${table.name} aria-expanded=${isOpen} onClick=${() => setIsOpen(!isOpen)}>
        <${Icon} name=${table.kind} /><span class="name">${table.name}</span>
      </button>
      <${IconButton} icon="plus" label="Insert ${table.name}" onClick=${() => onInsert(tablePath(table.schema, table.name))} />
    </div>
    ${isOpen && table.columns.map(column)}
  </div>`;
}

function SavedQueries({ queries, onOpen, onChange }) {
  const app = useApp();
  if (!queries.length) return html`<p class="help">Queries that you save show here, and only to you.</p>`;
  const entry = (query) => {
    const route = path`/saved-queries/${query.id}`;
    const rename = async (name) => (await call("PUT", route, { name, database: query.database, sql: query.sql }), onChange());
    const remove = async () => (await call("DELETE", route), onChange());
    const actions = [
      ["Rename", () => app.openDialog(NameDialog, { title: `Rename ${query.name}`, submit: "Rename", name: query.name, onName: rename })],
      ["Delete", () => app.openDialog(Confirm, { title: `Delete ${query.name}?`, text: "It cannot be brought back.", submit: "Delete", onSubmit: remove }), "danger"],
    ];
    return html`<li key=${query.id} class="tree-row">
      <button type="button" class="grow row plain" title="Saved ${moment(query.updated_at)}" onClick=${() => onOpen(query)}>
        <${Icon} name="query" /><span class="name">${query.name}</span>
      </button>
      ${!app.me.read_only && html`<${Menu} label="Actions for ${query.name}" items=${actions} />`}
    </li>`;
  };
  return html`<ul aria-label="Saved queries">${queries.map(entry)}</ul>`;
}

export function NameDialog({ name: initial = "", onName, ...rest }) {
  const [name, setName] = useState(initial);
  return html`<${FormDialog} onSubmit=${() => onName(name.trim())} ...${rest}>
    <${TextField} label="Name" required value=${name} onValue=${setName} />
  <//>`;
}
