import { link } from "../router.js";
import { AttributeChips, Badge, Empty, Loaded, Table } from "../ui/display.js";
import { count, fold, number } from "../ui/format.js";
import { html } from "../ui/preact.js";
import { Export } from "./export.js";
import { Pager, folded, login, time, usePages } from "./paging.js";

/** Gives the address of a column's page. If a dot in one of its names leaves open where they end, the page finds out. */
export function columnLink(shareId, column) {
  const names = column.split(".");
  return link("audit", shareId, ...(names.length === 3 && names.every(Boolean) ? names : ["columns", column]));
}

const user = (access) =>
  html`<span title="From ${access.client_address}">${access.user_name}</span> ${access.preview_as && html`<${Badge}>as ${access.preview_as}<//>`}
    ${login(access)}<${AttributeChips} attributes=${access.attributes} />`;

const outcome = ({ outcome: word, sqlstate }) =>
  html`<${Badge} tone=${word === "ok" ? "good" : "bad"} title=${sqlstate}>${word}<//>`;

function Reads({ shareId, access }) {
  const [clear, masked] = [access.clear_columns ?? [], access.masked_columns ?? []];
  const item = (name, isMasked) => html`<li><a href=${columnLink(shareId, name)}>${name}</a> ${isMasked && html`<${Badge}>masked<//>`}</li>`;
  const summary = `${count(clear.length + masked.length, "column")}${masked.length ? `, ${masked.length} masked` : ""}`;
  return html`${access.relations.map((name) => html`<p>${name}</p>`)}
    ${access.is_catalog_query && html`<${Badge}>catalog<//>`}
    ${
      clear.length + masked.length > 0 &&
      html`<details>
        <summary class="help nowrap">${summary}</summary>
        <ul>${clear.map((name) => item(name, false))}${masked.map((name) => item(name, true))}</ul>
      </details>`
    }`;
}

function columnsFor(shareId, { column }) {
  const isClear = (access) => access.clear_columns?.some((name) => fold(name) === fold(column));
  const seen = (access) => (isClear(access) ? html`<${Badge} tone="warn">clear<//>` : html`<${Badge}>masked<//>`);
  return [
    ["Time", (access) => time(access.ts), "nowrap"],
    ["User", user],
    ["Outcome", outcome],
    ...(column ? [["Column", seen, "nowrap"]] : []),
    ["Tables", (access) => html`<${Reads} shareId=${shareId} access=${access} />`],
    ["Statement", (access) => folded(access.query_text), "sql"],
    ["Rows", (access) => number(access.row_count), "number"],
    ["Duration", (access) => `${number(Math.round(access.duration_ms))} ms`, "number"],
  ];
}

/** The statements that pass `filter`, which holds the API's parameters. They are loaded again whenever `version` changes. */
export function AccessList({ shareId, filter, version, whenEmpty = "No statement matches" }) {
  const pages = usePages(shareId, "accesses", filter, version);
  const list = ({ accesses }) =>
    accesses.length
      ? html`<${Table} key=${accesses[0].ts} label="Statements" columns=${columnsFor(shareId, filter)} rows=${accesses} stacks />`
      : html`<${Empty} icon="view" title=${whenEmpty} />`;
  const shown = (data) => html`${list(data)}
    <div class="row wrap list-foot">
      <${Pager} label="Pages of statements" pages=${pages} />
      ${data.accesses.length > 0 && html`<${Export} shareId=${shareId} filter=${filter} />`}
    </div>`;
  return html`<div class="stack tight" aria-busy=${pages.loading}><${Loaded} from=${pages}>${shown}<//></div>`;
}
