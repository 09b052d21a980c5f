// The pages on which an auditor, or an owner, picks a share and then one of its columns.

import { get, path } from "../api.js";
import { History } from "../history/page.js";
import { go, link } from "../router.js";
import { Tabs, TextField } from "../ui/controls.js";
import { Badge, Card, Code, Empty, Loaded, PageHead, Table } from "../ui/display.js";
import { count, fold, moment } from "../ui/format.js";
import { useLoad } from "../ui/hooks.js";
import { html, useState } from "../ui/preact.js";
import { ColumnPage } from "./column.js";

const TABS = { columns: "Columns", policy: "Policy", history: "History" };
const TYPING_MILLISECONDS = 250;

const dropped = (share) => share.dropped_at && html`<${Badge} title=${moment(share.dropped_at)}>Dropped<//>`;

/** The route has a share's id, and then a tab, the three names of a column, or `columns` and a column's dotted name. */
export function AuditPage({ route: [id, ...rest] }) {
  const shares = useLoad((signal) => get("/audit/shares", signal));
  const page = (data) => {
    if (!id) return html`<${Shares} shares=${data} />`;
    const share = data.find((each) => each.id === id);
    if (!share) return html`<${PageHead} title="Not found" /><${Empty} icon="alert" title="There is no such share" text="Its records may have ended, or may not be yours to see." />`;
    if (rest.length === 2) return html`<${DottedColumn} key=${rest[1]} share=${share} label=${rest[1]} />`;
    return rest.length === 3 ? html`<${ColumnPage} share=${share} names=${rest} />` : html`<${Share} share=${share} tab=${rest[0]} />`;
  };
  return html`<div class="page"><${Loaded} from=${shares}>${page}<//></div>`;
}

/** If no column has that name any more, or several have, the user chooses from the share's. */
function DottedColumn({ share, label }) {
  const found = useLoad((signal) => get(path`/audit/shares/${share.id}?search=${label}`, signal));
  const page = ({ tables }) => {
    const columns = tables.flatMap((table) => table.column_names.map((name) => [table.schema_name, table.table_name, name]));
    const same = columns.filter((names) => fold(names.join(".")) === fold(label));
    return same.length === 1 ? html`<${ColumnPage} share=${share} names=${same[0]} />` : html`<${Share} share=${share} />`;
  };
  return html`<${Loaded} from=${found}>${page}<//>`;
}

function Shares({ shares }) {
  const [search, setSearch] = useState("");
  const label = (share) => fold(`${share.owner_name}.${share.name}`);
  const rows = shares
    .filter((share) => label(share).includes(fold(search.trim())))
    .sort((a, b) => Boolean(a.dropped_at) - Boolean(b.dropped_at) || label(a).localeCompare(label(b)));
  const columns = [
    ["Share", (share) => html`<a href=${link("audit", share.id)}>${share.name}</a> ${dropped(share)}`],
    ["Owner", (share) => share.owner_name],
    ["On record since", (share) => moment(share.records_begin)],
  ];
  return html`<${PageHead} title="Audit" />
    <p class="help">Choose a share to learn who could see each column, who did, and who changed that.</p>
    <${Card}>
      <${TextField} type="search" label="Search shares" hideLabel placeholder="Search by share or owner" value=${search} onValue=${setSearch} />
      ${rows.length ? html`<${Table} stacks label="Shares" columns=${columns} rows=${rows} />` : html`<${Empty} icon="share" title=${search ? "No share has that name" : "There are no shares yet"} />`}
    <//>`;
}

function Share({ share, tab }) {
  const Tab = { policy: Policy, history: History }[tab] ?? Columns;
  return html`<${PageHead} above=${html`<a href=${link("audit")}>Audit</a> of a share of ${share.owner_name}`} title=${share.name} badges=${dropped(share)} />
    <${Tabs} label="Audit" tabs=${TABS} value=${Tab === Columns ? "columns" : tab} onValue=${(next) => go("audit", share.id, next)} />
    <${Tab} share=${share} />`;
}

function Columns({ share }) {
  const [search, setSearch] = useState("");
  const found = useLoad((signal) => get(path`/audit/shares/${share.id}?search=${search.trim()}`, signal), search, TYPING_MILLISECONDS);
  const links = (table) => html`<span class="row wrap">
    ${table.column_names.map((name) => html`<a class="chip" href=${link("audit", share.id, table.schema_name, table.table_name, name)}>${name}</a>`)}
  </span>`;
  const columns = [
    ["Table", (table) => html`<span class="help">${table.schema_name}.</span><wbr />${table.table_name}`],
    ["Columns", links],
  ];
  const list = ({ tables, table_count: total }) =>
    total
      ? html`<${Table} label="Columns" columns=${columns} rows=${tables} />
          ${total > tables.length && html`<p class="help">Search to find the other ${count(total - tables.length, "table")}.</p>`}`
      : html`<${Empty} icon="table" title="No column has that name" />`;
  return html`<${Card} aria-busy=${found.loading}>
    <${TextField} type="search" label="Search columns" hideLabel placeholder="Search by table or column" value=${search} onValue=${setSearch} />
    <${Loaded} from=${found}>${list}<//>
  <//>`;
}

function Policy({ share }) {
  const found = useLoad((signal) => get(path`/audit/shares/${share.id}`, signal));
  const cards = ({ clauses, macros }) => html`<${Card} title="Policy">
      <p>Its access is ${share.access}.${!clauses.length && " It shows every table, row and column."}</p>
      ${clauses.length > 0 && html`<${Code} label="the policy" text=${clauses.join("\n")} />`}
    <//>
    ${macros.length > 0 && html`<${Card} title="Macros that it calls"><${Code} label="the macros" text=${macros.join(";\n")} /><//>`}`;
  return html`<${Loaded} from=${found}>${cards}<//>`;
}
