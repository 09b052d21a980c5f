// The page on which an admin says who may act for whom, who may set which attribute, and who may audit.

import { call, followLogin, get, path } from "../api.js";
import { AccountPicker } from "../ui/account_picker.js";
import { Button, Select, TextField, submitting } from "../ui/controls.js";
import { Badge, Card, Empty, Failure, Loaded, PageHead, Table } from "../ui/display.js";
import { useApp, useFields, useLoad, useQueue } from "../ui/hooks.js";
import { html } from "../ui/preact.js";

const PRIVILEGES = { IMPERSONATE: "Act as", SET: "Set the attribute", AUDIT: "Audit" };

const named = (type, name) => type === "share" ? "Every share" : html`${name} ${type === "role" && html`<${Badge}>role<//>`}`;

export function IdentityGrantsPage() {
  const [app, queue] = [useApp(), useQueue()];
  const grants = useLoad((signal) => get("/identity-grants", signal));
  const [form, set] = useFields({ grantee: null, privilege: "IMPERSONATE", target: null, attribute: "" });
  const change = (method, names, words) =>
    queue.run(async () => {
      app.report(words, await call(method, path`/identity-grants/${names[0]}/${names[1]}/${names[2]}/${names[3]}`));
      (grants.reload(), followLogin());
    });
  const { grantee } = form;
  const object = { IMPERSONATE: form.target, SET: { type: "attribute", name: form.attribute.trim() }, AUDIT: { type: "share", name: "*" } }[form.privilege];
  const grant = () => change("PUT", [grantee.type, grantee.name, object.type, object.name], `Granted to ${grantee.name}.`);
  const revoke = (row) => {
    const names = [row.grantee_type, row.grantee_name, row.object_type, row.object_name];
    const label = `Revoke ${row.privilege === "AUDIT" ? "audit" : `${row.object_type} ${row.object_name}`} from ${row.grantee_type} ${row.grantee_name}`;
    const onClick = () => change("DELETE", names, `Revoked the grant to ${row.grantee_name}.`);
    return app.canManage && html`<${Button} kind="small" aria-label=${label} onClick=${onClick}>Revoke<//>`;
  };
  const columns = [
    ["Who", (row) => named(row.grantee_type, row.grantee_name)],
    ["May", (row) => PRIVILEGES[row.privilege]],
    ["Whom or what", (row) => named(row.object_type, row.object_name)],
    ["Actions", revoke, "actions"],
  ];
  const list = (rows) =>
    rows.length
      ? html`<${Table} label="Identity grants" columns=${columns} rows=${rows} />`
      : html`<${Empty} icon="view" title="No grants yet" text="Nobody may act for another, set an attribute, or audit." />`;
  const field = (key) => ({ value: form[key], onValue: (value) => set({ [key]: value }) });
  return html`<div class="page">
    <${PageHead} title="Identity grants" />
    <p class="help">
      Acting as a person or a role gives their reading of shares, and a grant on a role covers all who hold it. Acting as a
      service account that the grant names gives all that it may do. Whoever may set an attribute can give it any value.
      An auditor sees every share's histories, policy and readers, and no data.
    </p>
    <${Card}>
      ${
        app.canManage &&
        html`<form class="inline" onSubmit=${submitting(grant)}>
        <${AccountPicker} label="Who" none="Choose…" ...${field("grantee")} />
        <${Select} label="May" options=${Object.entries(PRIVILEGES)} ...${field("privilege")} />
        ${form.privilege === "SET" && html`<${TextField} label="Attribute" placeholder="tenant" ...${field("attribute")} />`}
        ${form.privilege === "IMPERSONATE" && html`<${AccountPicker} label="Whom" none="Choose…" ...${field("target")} />`}
        <${Button} type="submit" kind="primary" disabled=${!grantee || !object?.name}>Grant<//>
      </form>`
      }
      <${Failure} error=${queue.error} />
      <${Loaded} from=${grants}>${list}<//>
    <//>
  </div>`;
}
