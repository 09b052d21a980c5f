// The page for one of the user's own shares.

import { call, get, path } from "../api.js";
import { ownedShareMenu } from "../dialogs/menus.js";
import { summaryOf } from "../editor/draft.js";
import { ACCESS, UPDATE, VISIBILITY } from "../editor/options.js";
import { go, link } from "../router.js";
import { Button, Tabs } from "../ui/controls.js";
import { Badge, Card, Code, Facts, Failure, Findings, Loaded, PageHead } from "../ui/display.js";
import { moment } from "../ui/format.js";
import { useAction, useApp, useLoad } from "../ui/hooks.js";
import { Confirm, Menu } from "../ui/overlays.js";
import { html } from "../ui/preact.js";
import { Connect } from "./connect.js";
import { Grants } from "./grants.js";
import { History } from "./history.js";

const TABS = { overview: "Overview", grants: "Grants", history: "History", connect: "Connect" };

export function SharePage({ share, tab }) {
  const app = useApp();
  const publishing = useAction();
  const publish = () =>
    publishing.run(async () => {
      app.report(
        "Published. Readers now get the database's present data.",
        await call("POST", path`/shares/${share.name}/publish`),
      );
      app.refresh();
    });
  const Tab = { grants: Grants, history: History, connect: Connect }[tab] ?? Overview;
  const above = html`Share of <a href=${link("databases", share.source_db_name)}>${share.source_db_name}</a>`;
  return html`<div class="page">
    <${PageHead} above=${above} title=${share.name} badges=${share.filtered && html`<${Badge} tone="accent">Filtered<//>`}>
      ${app.canBuild && share.update === "MANUAL" && html`<${Button} onClick=${publish} aria-busy=${publishing.busy}>Publish now<//>`}
      ${app.canBuild && html`<a class="button primary" href=${link("shares", share.name, "alter")}>Alter</a>`}
      <${Menu} label="More actions" items=${ownedShareMenu(app, share).slice(1)} />
    <//>
    <${Failure} error=${publishing.error} />
    <${Tabs} label="Share" tabs=${TABS} value=${Tab === Overview ? "overview" : tab} onValue=${(next) => go("shares", share.name, next)} />
    <${Tab} share=${share} owner=${app.me.user_name} />
  </div>`;
}

function Overview({ share }) {
  const app = useApp();
  const saved = useLoad((signal) => get(path`/shares/${share.name}`, signal), share.updated_ts);
  const findings = useLoad((signal) => get(path`/shares/${share.name}/findings`, signal), share.updated_ts);
  const rotate = () =>
    app.openDialog(Confirm, {
      title: `Give ${share.name} a new URL?`,
      text: "The old one stops working at once. Grants stay.",
      submit: "Rotate URL",
      onSubmit: async () => (
        await call("POST", path`/shares/${share.name}/rotate-url`),
        app.refresh(),
        app.say("The share has a new URL.")
      ),
    });
  const readers =
    share.grants.length || share.access !== "RESTRICTED"
      ? ACCESS[share.access][0]
      : html`Only you. <a href=${link("shares", share.name, "grants")}>Add a grant</a>`;
  const facts = [
    ["Access", readers],
    ["Visibility", VISIBILITY[share.visibility][0]],
    ["Update", UPDATE[share.update][0]],
    ["Changed", moment(share.updated_ts)],
  ];
  return html`<${Card} title="Settings" actions=${app.canBuild && html`<${Button} kind="small" onClick=${rotate}>Rotate URL<//>`}>
      <${Facts} facts=${facts} />
      <${Code} label="share link" text=${share.url} />
    <//>
    <${Card} title="What is shared"><${Loaded} from=${saved}>${(data) => html`<${Exposure} saved=${data} />`}<//><//>
    <${Card} title="Checks"><${Loaded} from=${findings}>${(data) => html`<${Findings} findings=${data} withFixes />`}<//><//>`;
}

function Exposure({ saved: { include_pattern: patterns, secure_views: views } }) {
  const view = (each) => html`<details>
    <summary>
      <strong>${each.schema_name}.${each.table_name}</strong>${" "}
      ${each.settings ? html`<span class="help">${summaryOf(each.settings)}</span>` : html`<${Badge}>custom SQL<//>`}
    </summary>
    <${Code} label="the SQL of ${each.table_name}" text=${each.sql} />
  </details>`;
  const tables = patterns?.length
    ? html`<div class="row wrap">${patterns.map((pattern) => html`<code class="chip">${pattern}</code>`)}</div>`
    : html`<p>${patterns ? `None${views.length ? " but the secure views" : ""}.` : "All of the database's, now and later."}</p>`;
  return html`<div class="field"><h3>Tables and views</h3>${tables}</div>
    <div class="field"><h3>Secure views</h3>${views.length ? views.map(view) : html`<p>None: readers get every row and column.</p>`}</div>`;
}
