// A searchable tree of schemas and their tables. Its users draw the rows.
// A schema's row is also given the tables that the search has found, and whether it has left any out.
// With `searchesComments`, a table's row is also given the comment that the search has found, if the name is no match.

import { Button, TextField } from "./controls.js";
import { Empty } from "./display.js";
import { count, number } from "./format.js";
import { useFields } from "./hooks.js";
import { Icon } from "./icons.js";
import { html, useMemo, useState } from "./preact.js";

// Drawing more rows than this makes each click and keystroke lag.
const PAGE = 100;

export function SchemaTree({ schemas, schemaRow, tableRow, searchesComments }) {
  const [search, setSearch] = useState("");
  const [shown, setShown] = useFields({});
  const text = search.trim().toLowerCase();
  const hitIn = (schema, table) => (searchesComments && !isNamed(schema, table, text) ? commentWith(table, text) : null);
  const found = useMemo(() => matching(schemas, text, hitIn), [schemas, text]);
  let room = PAGE;
  const branch = ({ schema, tables }) => {
    const key = `${search}\n${schema.name}`;
    const limit = shown[key] ?? (room > 0 ? PAGE : 0);
    room -= Math.min(limit, tables.length);
    return html`<li key=${schema.name}>
      <div class="tree-row">
        <button type="button" class="icon-button twisty" aria-expanded=${limit > 0} aria-label="Tables of ${schema.name}"
          onClick=${() => setShown({ [key]: limit ? 0 : PAGE })}><${Icon} name="chevron" /></button>
        ${schemaRow(schema, tables, tables.length < schema.tables.length)}
        <span class="help">${number(schema.tables.length)}</span>
      </div>
      ${
        limit > 0 &&
        html`<ul>
        ${tables.slice(0, limit).map((table) => html`<li key=${table.name} class="tree-row">${tableRow(schema, table, hitIn(schema, table))}</li>`)}
        ${!tables.length && html`<li class="tree-row help">No tables or views</li>`}
        ${
          tables.length > limit &&
          html`<li class="tree-row">
          <${Button} kind="small" onClick=${() => setShown({ [key]: limit + 2 * PAGE })}>Show more<//>
          <span class="help">${count(tables.length - limit, "more table")}</span>
        </li>`
        }
      </ul>`
      }
    </li>`;
  };
  return html`<div class="tree">
    <${TextField} type="search" label="Search schemas, tables, and views" hideLabel
      placeholder=${searchesComments ? "Search names and comments" : "Search by name"} value=${search} onValue=${setSearch} />
    ${
      found.length
        ? html`<ul aria-label="Schemas">${found.map(branch)}</ul>`
        : html`<${Empty} icon="table" title=${searchesComments ? "No name or comment has that" : "Nothing has that name"} />`
    }
  </div>`;
}

const isNamed = (schema, table, text) => `${schema.name}.${table.name}`.toLowerCase().includes(text);

// A row has room for about 30 characters, so this many before the match leave it in sight.
const LEAD = 10;

/** Returns the first comment of a table or of its columns that holds the text: its column, and the part from the match on. */
function commentWith(table, text) {
  for (const [column, comment] of [[null, table.comment ?? ""], ...table.column_comments]) {
    const at = comment.toLowerCase().indexOf(text);
    if (at >= 0) return { column, excerpt: at > LEAD ? `…${comment.slice(at - LEAD).toWellFormed()}` : comment };
  }
  return null;
}

function matching(schemas, text, hitIn) {
  return schemas
    .map((schema) => ({
      schema,
      tables: schema.tables.filter((table) => isNamed(schema, table, text) || hitIn(schema, table)),
    }))
    .filter(({ schema, tables }) => tables.length || schema.name.toLowerCase().includes(text));
}
