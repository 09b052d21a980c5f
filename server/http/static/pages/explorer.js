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
  useEffect(() => pick(source.database ? upload?.table : null), [upload]);
  const explore = (found) => {
    if (!found.some((schema) => schema.tables.length))
      return html`<${Card}><${Empty} icon="table" title="No tables" text=${whenEmpty} /><//>`;
    const names = found.flatMap((schema) => schema.tables.map((table) => [schema.name, table.name]));
    const [schemaName, tableName] = names.find((name) => picked && keyOf(...name) === keyOf(...picked)) ?? names[0];
    const schemaRow = (schema) =>
      html`<span class="grow row"><${Icon} name="folder" /><span class="name">${schema.name}</span></span>`;
    const tableRow = (schema, table) =>
      html`<button type="button" class="grow row plain" title=${table.name} aria-current=${schema.name === schemaName && table.name === tableName}
        onClick=${() => pick([schema.name, table.name])}><${Icon} name=${table.kind} /><span class="name">${table.name}</span></button>`;
    const table = { source, schema_name: schemaName, table_name: tableName };
    return html`<div class="explorer">
      <${Card} aria-label="Object explorer"><${SchemaTree} schemas=${found} schemaRow=${schemaRow} tableRow=${tableRow} /><//>
      <${TableDetail} key=${JSON.stringify([schemaName, tableName, upload?.at])} table=${table} changedAt=${changedAt} />
    </div>`;
  };
  return html`<${Loaded} from=${schemas}>${explore}<//>`;
}

function TableDetail({ table, changedAt }) {
  const [tab, setTab] = useState("rows");
  const detail = useSource(
    async (signal) => ({ tab, ...(await call("POST", `/explorer/${tab}`, table, signal)) }),
    [tab, table.source, changedAt],
  );
  const columns = [
    ["Column", (column) => column.name],
    ["Type", (column) => column.type, "data"],
  ];
  const show = (data) =>
    data.tab === "rows"
      ? html`<${DataRows} label="Rows" sample=${data} whenEmpty="There are no rows." />`
      : html`${data.comment && html`<p>${data.comment}</p>`}<${Table} label="Columns" columns=${columns} rows=${data.columns} />`;
  return html`<${Card} title="${table.schema_name}.${table.table_name}" actions=${html`<${QueryLink} source=${table.source} table=${[table.schema_name, table.table_name]} />`}>
    <${Tabs} label="Table" tabs=${{ rows: "Rows", columns: "Columns" }} value=${tab} onValue=${setTab} />
    <${Loaded} from=${detail}>${show}<//>
  <//>`;
}
