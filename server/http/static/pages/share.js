// The page for one of the user's own shares.

import { call, get, path } from "../api.js";
import { ownedShareMenu } from "../dialogs/menus.js";
import { labelOf, summaryOf } from "../editor/draft.js";
import { ACCESS, UPDATE, VISIBILITY } from "../editor/options.js";
import { RuleLine } from "../editor/rules.js";
import { History } from "../history/page.js";
import { go, link } from "../router.js";
import { Button, Tabs } from "../ui/controls.js";
import { Badge, Card, Code, Facts, Failure, Findings, Loaded, PageHead } from "../ui/display.js";
import { moment } from "../ui/format.js";
import { useAction, useApp, useLoad } from "../ui/hooks.js";
import { Confirm, FormDialog, Menu } from "../ui/overlays.js";
import { html } from "../ui/preact.js";
import { QueryLink } from "../worksheet/entry.js";
import { Connect } from "./connect.js";
import { Exposure } from "./exposure.js";
import { Grants } from "./grants.js";

const TABS = { overview: "Overview", exposure: "Exposure", grants: "Grants", history: "History", connect: "Connect" };

export function SharePage({ share, tab }) {
  const app = useApp();
  const publishing = useAction();
  const send = async () => {
    const done = await call("POST", path`/shares/${share.name}/publish`);
    app.report("Published. Readers now get the database's present data.", done);
    app.refresh();
  };
  // Publishing deletes the snapshot that readers have, so what it would break or uncover is asked about first.
  const publish = () =>
    publishing.run(async () => {
      const findings = await get(path`/shares/${share.name}/publish-findings`);
      if (!findings.length) return send();
      app.openDialog(FormDialog, {
        title: `Publish ${share.name}?`,
        kind: "danger",
        submit: "Publish anyway",
        onSubmit: send,
        children: html`<p>The snapshot that readers have now is then gone for good. With the database's present data:</p><${Findings} findings=${findings} />`,
      });
    });
  const Tab = { exposure: Exposure, grants: Grants, history: History, connect: Connect }[tab] ?? Overview;
  const above = html`Share of <a href=${link("databases", share.source_db_name)}>${share.source_db_name}</a>`;
  return html`<div class="page">
    <${PageHead} above=${above} title=${share.name} badges=${share.filtered && html`<${Badge} tone="accent">Filtered<//>`}>
      <${QueryLink} source=${share} />
      ${app.canBuild && share.update === "MANUAL" && html`<${Button} onClick=${publish} aria-busy=${publishing.busy}>Publish now<//>`}
      ${app.canBuild && html`<a class="button primary" href=${link("shares", share.name, "alter")}>Alter</a>`}
      <${Menu} label="More actions" items=${ownedShareMenu(app, share).slice(2)} />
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
    <${Card} title="What is shared"><${Loaded} from=${saved}>${(data) => html`<${Policy} saved=${data} />`}<//><//>
    <${Card} title="Checks"><${Loaded} from=${findings}>${(data) => html`<${Findings} findings=${data} withFixes />`}<//><//>`;
}

function Policy({ saved }) {
  const { include_pattern: patterns, exclude_pattern: excluded, rules, tables, secure_views: views } = saved;
  const view = (each) => html`<details>
    <summary>
      <strong>${labelOf(each)}</strong>${" "}
      ${each.settings ? html`<span class="help">${summaryOf(each.settings)}</span>` : html`<${Badge}>custom SQL<//>`}
    </summary>
    <${Code} label="the SQL of ${each.table_name}" text=${each.sql} />
  </details>`;
  const chips = (list) =>
    html`<div class="row wrap">${list.map((pattern) => html`<code class="chip">${pattern}</code>`)}</div>`;
  const included = patterns?.length
    ? chips(patterns)
    : html`<p>${patterns ? `None${views.length ? " but the secure views" : ""}.` : "All of the database's, now and later."}</p>`;
  const part = (title, items, body) => items.length > 0 && html`<div class="field"><h3>${title}</h3>${body}</div>`;
  return html`<div class="field"><h3>Tables and views</h3>${included}</div>
    ${part("Excluded", excluded, chips(excluded))}
    ${part(
      "Rules",
      rules,
      rules.map((rule) => html`<div class="row rule-line"><${RuleLine} rule=${rule} /></div>`),
    )}
    ${part(
      "Restricted by name",
      tables,
      tables.map((each) => html`<p><strong>${labelOf(each)}</strong> <span class="help">${summaryOf(each)}</span></p>`),
    )}
    ${part("Secure views", views, views.map(view))}
    ${!rules.length && !tables.length && !views.length && html`<p>It has no rule and no secure view: readers get every row and column.</p>`}`;
}
