// The page on which an admin manages one user.

import { call, get, path } from "../api.js";
import { logInAgain } from "../dialogs/password.js";
import { go, link } from "../router.js";
import { Button, TextField, submitting } from "../ui/controls.js";
import { Badge, Card, Empty, Failure, Loaded, PageHead, Table } from "../ui/display.js";
import { useAction, useApp, useFields, useLoad } from "../ui/hooks.js";
import { Confirm } from "../ui/overlays.js";
import { html } from "../ui/preact.js";
import { HeldRoles } from "./roles.js";
import { Tokens } from "./tokens.js";

export const UserBadges = ({ user }) =>
  html`${user.user_type !== "user" && html`<${Badge}>Service account<//> `}${user.guest && html`<${Badge} tone="warn">Guest<//> `}
  ${user.disabled && html`<${Badge} tone="bad">Disabled<//>`}`;

export function UserPage({ name }) {
  const users = useLoad((signal) => get("/users", signal));
  const show = (all) => {
    const user = all.find((each) => each.user_name === name);
    return user
      ? html`<${User} user=${user} onChange=${users.reload} />`
      : html`<${Empty} icon="user" title="There is no such user" />`;
  };
  return html`<div class="page"><${Loaded} from=${users}>${show}<//></div>`;
}

function User({ user, onChange }) {
  const [app, name, action] = [useApp(), user.user_name, useAction()];
  const alter = async (change, words) => (
    app.report(words, await call("PATCH", path`/users/${name}`, change)),
    onChange()
  );
  const disable = () =>
    app.openDialog(Confirm, {
      title: `Disable ${name}?`,
      text: "Their logins, tokens and connections end at once. Their shares keep serving.",
      submit: "Disable user",
      onSubmit: () => alter({ disabled: true }, `Disabled ${name}.`),
    });
  const drop = () =>
    app.openDialog(Confirm, {
      title: `Drop ${name}?`,
      text: "Their grants, roles and tokens go too, for good.",
      submit: "Drop user",
      onSubmit: async () => (app.report(`Dropped ${name}.`, await call("DELETE", path`/users/${name}`)), go("users")),
    });
  const enable = () => action.run(() => alter({ disabled: false }, `Enabled ${name}.`));
  return html`<${PageHead} above=${html`<a href=${link("users")}>Users</a>`} title=${name} badges=${html`<${UserBadges} user=${user} />`}>
      <${Button} onClick=${user.disabled ? enable : disable}>${user.disabled ? "Enable" : "Disable"}<//>
      <${Button} onClick=${drop}>Drop<//>
    <//>
    <${Failure} error=${action.error} />
    ${user.user_type === "user" ? html`<${Login} user=${user} onChange=${onChange} />` : html`<${Tokens} account=${name} />`}
    <${Card} title="Roles"><${HeldRoles} type="user" name=${name} /><//>
    <${Attributes} name=${name} />`;
}

function Login({ user, onChange }) {
  const [app, action] = [useApp(), useAction()];
  const [form, set] = useFields({ email: user.email ?? "", password: "" });
  const change = {
    ...(form.email !== (user.email ?? "") && { email: form.email }),
    ...(form.password && { password: form.password }),
  };
  const save = () =>
    action.run(async () => {
      app.report("Saved.", await call("PATCH", path`/users/${user.user_name}`, change));
      if (form.password && user.user_name === app.me.user_name) await logInAgain(app, form.password);
      (set({ password: "" }), onChange());
    });
  return html`<${Card} title="Login">
    <form class="inline" onSubmit=${submitting(save)}>
      <${TextField} label="Email" value=${form.email} onValue=${(email) => set({ email })} />
      <${TextField} label="New password" type="password" autocomplete="new-password" value=${form.password} onValue=${(password) => set({ password })} />
      <${Button} type="submit" kind="primary" disabled=${!Object.keys(change).length}>Save<//>
    </form>
    <${Failure} error=${action.error} />
  <//>`;
}

function Attributes({ name }) {
  const [app, action] = [useApp(), useAction()];
  const attributes = useLoad((signal) => get(path`/users/${name}/attributes`, signal));
  const [form, set] = useFields({ attribute: "", value: "" });
  const change = (method, attribute, body) =>
    action.run(
      async () => (
        app.report("Saved.", await call(method, path`/users/${name}/attributes/${attribute}`, body)),
        attributes.reload()
      ),
    );
  const add = async () =>
    (await change("PUT", form.attribute, { value: form.value })) && set({ attribute: "", value: "" });
  const remove = ({ attribute }) =>
    html`<${Button} kind="small" aria-label="Remove ${attribute}" onClick=${() => change("DELETE", attribute)}>Remove<//>`;
  const columns = [
    ["Attribute", (row) => row.attribute],
    ["Value", (row) => row.value],
    ["Actions", remove, "actions"],
  ];
  return html`<${Card} title="Attributes">
    <p class="help">A policy reads one as current_attribute('region'), so one share can serve many tenants.</p>
    <form class="inline" onSubmit=${submitting(add)}>
      <${TextField} label="Attribute" required placeholder="region" value=${form.attribute} onValue=${(attribute) => set({ attribute })} />
      <${TextField} label="Value" placeholder="EU" value=${form.value} onValue=${(value) => set({ value })} />
      <${Button} type="submit">Set attribute<//>
    </form>
    <${Failure} error=${action.error} />
    <${Loaded} from=${attributes}>${(rows) => rows.length > 0 && html`<${Table} label="Attributes" columns=${columns} rows=${rows} />`}<//>
  <//>`;
}
