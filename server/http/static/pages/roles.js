import { call, get, path } from "../api.js";
import { Button, Checkbox, TextField, submitting } from "../ui/controls.js";
import { Badge, Card, Failure, Loaded, PageHead, Table } from "../ui/display.js";
import { useAction, useApp, useLoad } from "../ui/hooks.js";
import { Confirm, Dialog } from "../ui/overlays.js";
import { html, useState } from "../ui/preact.js";

const PRESETS = new Map([
  ["admin", "Manages accounts and roles."],
  ["builder", "Owns databases and shares."],
  ["explorer", "Reads shares."],
]);

export const RoleBadges = ({ names }) =>
  html`<span class="row wrap">${names.map((name) => html`<${Badge}>${name}<//>`)}</span>`;

const loadAccounts = (signal) => Promise.all([get("/roles", signal), get("/users", signal)]);

export function RolesPage() {
  const [app, action, accounts] = [useApp(), useAction(), useLoad(loadAccounts)];
  const [name, setName] = useState("");
  const create = () =>
    action.run(
      async () => (
        app.report(`Added ${name}.`, await call("POST", "/roles", { role_name: name })),
        setName(""),
        accounts.reload()
      ),
    );
  const drop = (role) =>
    app.openDialog(Confirm, {
      title: `Drop the role ${role}?`,
      text: "Its holders lose it at once, with the shares that were granted to it.",
      submit: "Drop role",
      onSubmit: async () => (
        app.report(`Dropped ${role}.`, await call("DELETE", path`/roles/${role}`)),
        accounts.reload()
      ),
    });
  const actions = ({ role_name: role, role_type: type }) =>
    type === "custom" &&
    html`<${Button} kind="small" aria-label="Edit ${role}" onClick=${() => app.openDialog(IncludedRoles, { name: role, onChange: accounts.reload })}>Edit<//>
      ${" "}<${Button} kind="small" aria-label="Drop ${role}" onClick=${() => drop(role)}>Drop<//>`;
  const list = ([roles, users]) => {
    const holders = (role) => users.filter((user) => user.roles.includes(role.role_name)).map((user) => user.user_name);
    const columns = [
      [
        "Role",
        (role) => html`<strong>${role.role_name}</strong> <span class="help">${PRESETS.get(role.role_name)}</span>`,
      ],
      ["Includes", (role) => html`<${RoleBadges} names=${role.included_roles} />`],
      ["Granted to", (role) => abridged(holders(role))],
      ["Actions", actions, "actions"],
    ];
    return html`<${Table} label="Roles" columns=${columns} rows=${roles} />`;
  };
  return html`<div class="page">
    <${PageHead} title="Roles" />
    <p class="help">Owners grant shares to roles, and policies test them with is_role_in_session(). No role opens data by itself.</p>
    <${Card}>
      <form class="inline" onSubmit=${submitting(create)}>
        <${TextField} label="Role name" required placeholder="finance" value=${name} onValue=${setName} />
        <${Button} type="submit" kind="primary">Add role<//>
      </form>
      <${Failure} error=${action.error} />
      <${Loaded} from=${accounts}>${list}<//>
    <//>
  </div>`;
}

const abridged = (names) => names.slice(0, 8).join(", ") + (names.length > 8 ? ` and ${names.length - 8} more` : "");

const IncludedRoles = ({ name, onChange }) =>
  html`<${Dialog} title="Roles that ${name} includes"><div class="stack"><${HeldRoles} type="role" name=${name} onChange=${onChange} /></div><//>`;

/** A tick for each role that the user or the role could hold. Each change is made at once. */
export function HeldRoles({ type, name, onChange }) {
  const [app, action, accounts] = [useApp(), useAction(), useLoad(loadAccounts)];
  const change = (role, isHeld) =>
    action.run(async () => {
      const done = await call(isHeld ? "PUT" : "DELETE", path`/roles/${role}/holders/${type}/${name}`);
      (app.report(isHeld ? `Granted ${role} to ${name}.` : `Revoked ${role} from ${name}.`, done),
        accounts.reload(),
        onChange?.());
    });
  const ticks = ([roles, users]) => {
    const isHolder = (each) => (each.user_name ?? each.role_name) === name;
    const held = (type === "user" ? users.find(isHolder)?.roles : roles.find(isHolder)?.included_roles) ?? [];
    const tick = ({ role_name: role }) =>
      html`<${Checkbox} label=${role} help=${PRESETS.get(role)} checked=${held.includes(role)} onValue=${(isHeld) => change(role, isHeld)} />`;
    return html`<div class="columns three">${roles.filter((role) => type === "user" || !isHolder(role)).map(tick)}</div>`;
  };
  return html`<${Loaded} from=${accounts}>${ticks}<//><${Failure} error=${action.error} />`;
}
