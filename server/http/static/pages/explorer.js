// The object explorer, on one's own database or on a share.

import { call } from "../api.js";
import { identityOf } from "../dialogs/attach.js";
import { databaseMenu, detach, receivedShareMenu } from "../dialogs/menus.js";
import { UploadDialog } from "../dialogs/upload.js";
import { LoadNotices } from "../dialogs/upload_preview.js";
import { keyOf } from "../editor/draft.js";
import { link } from "../router.js";
import { SourceCard } from "../sources/status.js";
import { Button, IconButton, Tabs } from "../ui/controls.js";
import { Badge, Card, DataRows, Empty, Loaded, PageHead, Table } from "../ui/display.js";
import { duration, moment } from "../ui/format.js";
import { useApp, useLoad } from "../ui/hooks.js";
import { Icon } from "../ui/icons.js";
import { Menu } from "../ui/overlays.js";
import { html, useEffect, useState } from "../ui/preact.js";
import { SchemaTree } from "../ui/schema_tree.js";
import { QueryLink } from "../worksheet/entry.js";
import { Connect } from "./connect.js";

export function DatabasePage({ name }) {
  const app = useApp();
  const mirror = app.mirrorOf(name);
  return html`<div class="page wide">
    <${PageHead} above="Database" title=${name}>
      <${QueryLink} source=${{ database: name }} />
      ${
        app.canBuild &&
        html`<${Button} icon="upload" onClick=${() => app.openDialog(UploadDialog, { database: name })}>Upload data<//>
        <a class="button primary" href=${link("databases", name, "share")}><${Icon} name="share" />Share</a>
        <${Menu} label="More actions" items=${databaseMenu(app, name).slice(3)} />`
      }
    <//>
    ${mirror && html`<${SourceCard} mirror=${mirror} />`}
    ${app.upload?.database === name && html`<${UploadReport} key=${app.upload.at} upload=${app.upload} />`}
    <${Explorer} source=${{ database: name }} changedAt=${mirror?.changed_at} whenEmpty="Upload a file, or create tables with psql." />
  </div>`;
}

/** It stays until it is dismissed, since it may say that lines were left out. */
function UploadReport({ upload }) {
  const [isDismissed, dismiss] = useState(upload.isDismissed);
  const close = html`<${IconButton} icon="close" label="Dismiss" onClick=${() => dismiss((upload.isDismissed = true))} />`;
  return (
    !isDismissed &&
    html`<${Card} title=${upload.text} actions=${close} role="status">
      ${upload.notices.length > 0 && html`<${LoadNotices} notices=${upload.notices} />`}
    <//>`
  );
}

export function ReceivedPage({ share }) {
  const app = useApp();
  const [tab, setTab] = useState("tables");
  return html`<div class="page wide">
    <${PageHead} above="Shared by ${share.owner}" title=${share.name}>
      ${receivedShareMenu(app, share).map(([words, action]) => html`<${Button} onClick=${action}>${words}<//>`)}
    <//>
    <${Tabs} label="Share" tabs=${{ tables: "Tables", connect: "Connect" }} value=${tab} onValue=${(next) => (app.refresh(), setTab(next))} />
    ${
      tab === "tables"
        ? html`<${Explorer} source=${{ url: share.url }} />`
        : html`<${Connect} share=${share} owner=${share.owner} user=${app.me.user_name} />`
    }
  </div>`;
}

export function AttachedPage({ attachment: { alias, source, identity } }) {
  const app = useApp();
  const { url } = [...app.owned, ...app.received].find((share) => identityOf(share) === identity) ?? source;
  const badge = source.view_as && html`<${Badge} tone="accent">As ${source.view_as.type} ${source.view_as.name}<//>`;
  return html`<div class="page wide">
    <${PageHead} above="Attached share" title=${alias} badges=${badge}><${Button} onClick=${() => detach(app, alias)}>Detach<//><//>
    <${Explorer} source=${{ ...source, url }} />
  </div>`;
}

/** Loads from a source. If a share is not found, its URL may have been rotated, and the lists then have the new one. */
function useSource(load, input) {
  const [{ refresh }, loaded] = [useApp(), useLoad(load, input)];
  useEffect(() => void (loaded.error?.status === 404 && refresh()), [loaded.error]);
  return loaded;
}

function Explorer({ source, changedAt, whenEmpty = "This share exposes no table or view." }) {
  const { upload } = useApp();
  const schemas = useSource((signal) => call("POST", "/explorer/schemas", source, signal), [source, upload?.at, changedAt]);
  const [picked, pick] = useState(null);
  const [tab, setTab] = useState("rows");
  useEffect(() => (pick(source.database ? upload?.table : null), setTab("rows")), [upload]);
  const explore = (found) => {
    if (!found.some((schema) => schema.tables.length))
      return html`<${Card}><${Empty} icon="table" title="No tables" text=${whenEmpty} /><//>`;
    const all = found.flatMap((schema) => schema.tables.map((table) => [schema.name, table.name, table.comment]));
    const [schemaName, tableName, comment] = all.find(([schema, name]) => picked && keyOf(schema, name) === keyOf(...picked)) ?? all[0];
    const schemaRow = (schema) =>
      html`<span class="grow row"><${Icon} name="folder" /><span class="name">${schema.name}</span></span>`;
    const tableRow = (schema, table, hit) =>
      html`<button type="button" class="grow row plain" title=${table.name} aria-current=${schema.name === schemaName && table.name === tableName}
        onClick=${() => (pick([schema.name, table.name]), hit?.column && setTab("columns"))}>
        <${Icon} name=${table.kind} />
        <span class="lines">
          <span class="name">${table.name}</span>
          ${hit && html`<span class="name help">${hit.column && `${hit.column}: `}${hit.excerpt}</span>`}
        </span>
      </button>`;
    const table = { source, schema_name: schemaName, table_name: tableName };
    return html`<div class="explorer">
      <${Card} aria-label="Object explorer"><${SchemaTree} schemas=${found} schemaRow=${schemaRow} tableRow=${tableRow} searchesComments /><//>
      <${TableDetail} key=${JSON.stringify([schemaName, tableName, upload?.at])} table=${table} changedAt=${changedAt}
        comment=${comment} tab=${tab} onTab=${setTab} />
    </div>`;
  };
  return html`${source.url && schemas.data && html`<${Freshness} source=${source} />`}<${Loaded} from=${schemas}>${explore}<//>`;
}

const FRESHNESS = {
  live: ["Live", "good", "Each query reads the owner's latest data."],
  snapshot: ["Snapshot", "accent", "It changes only when its owner updates the share."],
  mirror: ["Mirror", "accent", "It is refreshed from a source."],
};
const FRESHNESS_MILLISECONDS = 60_000;

/** A page on one's own mirror has the card of its source instead. */
function Freshness({ source }) {
  const { data, error, reload } = useLoad((signal) => call("POST", "/explorer/freshness", source, signal), source);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || reload(), FRESHNESS_MILLISECONDS);
    return () => clearInterval(timer);
  }, []);
  if (!data) return html`<p class="freshness help">${error && "The age of the data could not be loaded."}</p>`;
  const [name, tone, meaning] = FRESHNESS[data.kind];
  const age = data.age_seconds < 60 ? "under a minute" : duration(data.age_seconds);
  const sentences = [
    data.as_of && `The data is as of ${moment(data.as_of)}, ${age} ago.`,
    !(data.is_replica && data.kind === "live") && meaning,
    data.is_replica && "This server is a replica, so it may not have the latest data yet.",
  ];
  return html`<p class="freshness" role="note" aria-label="Freshness">
    <${Badge} tone=${tone}>${name}<//> <span class="help">${sentences.filter(Boolean).join(" ")}</span>
  </p>`;
}

const COLUMNS = [
  ["Column", (column) => column.name],
  ["Type", (column) => column.type, "data"],
];
const COMMENT = ["Comment", (column) => column.comment, "comment"];

function TableDetail({ table, changedAt, comment, tab, onTab }) {
  const detail = useSource(
    async (signal) => ({ tab, ...(await call("POST", `/explorer/${tab}`, table, signal)) }),
    [tab, table.source, changedAt],
  );
  const show = (data) =>
    data.tab === "rows"
      ? html`<${DataRows} label="Rows" sample=${data} whenEmpty="There are no rows." />`
      : html`<div class="described"><${Table} label="Columns" rows=${data.columns}
          columns=${data.columns.some((column) => column.comment) ? [...COLUMNS, COMMENT] : COLUMNS} /></div>`;
  return html`<${Card} title="${table.schema_name}.${table.table_name}" actions=${html`<${QueryLink} source=${table.source} table=${[table.schema_name, table.table_name]} />`}>
    ${comment && html`<p class="comment">${comment}</p>`}
    <${Tabs} label="Table" tabs=${{ rows: "Rows", columns: "Columns" }} value=${tab} onValue=${onTab} />
    <${Loaded} from=${detail}>${show}<//>
  <//>`;
}
