import { call, get, path } from "../api.js";
import { Button, Checkbox, IconButton, Select, TextField, submitting } from "../ui/controls.js";
import { AttributeChips, Badge, Card, Code, Empty, Failure, Loaded, Note, PageHead, Table } from "../ui/display.js";
import { count, moment } from "../ui/format.js";
import { useAction, useApp, useFields, useLoad } from "../ui/hooks.js";
import { Confirm } from "../ui/overlays.js";
import { html, useState } from "../ui/preact.js";

const DAY_MILLISECONDS = 86_400_000;
const LIFETIME_DAYS = { "1 hour": 1 / 24, "7 days": 7, "30 days": 30, "90 days": 90, "1 year": 365, "": Infinity };
// An app's account can have tens of thousands.
const MAX_SHOWN = 100;

/** A login by a token that expires cannot make one that outlives it. */
function lifetimesFor({ expires_at: at }) {
  const daysLeft = at ? (new Date(at) - Date.now()) / DAY_MILLISECONDS : Infinity;
  return Object.keys(LIFETIME_DAYS).filter((time) => LIFETIME_DAYS[time] <= daysLeft);
}

export const TokensPage = () =>
  html`<div class="page">
    <${PageHead} title="Tokens" />
    <p class="help">A token logs in like your password, from a Postgres client, and is the bearer for the HTTP API.</p>
    <${Tokens} />
  </div>`;

function AttributeFields({ attributes, onValue }) {
  const row = (each, at) => {
    const field = (key) => ({ value: each[key], onValue: (text) => onValue(attributes.with(at, { ...each, [key]: text })) });
    return html`<div class="row">
      <${TextField} label="Token attribute ${at + 1}" hideLabel required pattern=".*[^ ].*" placeholder="tenant" ...${field("name")} />
      =
      <${TextField} label="Token value ${at + 1}" hideLabel placeholder="42" ...${field("value")} />
      <${IconButton} icon="close" label="Remove token attribute ${at + 1}" onClick=${() => onValue(attributes.toSpliced(at, 1))} />
    </div>`;
  };
  return html`<div class="stack tight whole-line">
    ${attributes.map(row)}
    <p class="help">A token with attributes only reads shares, always with these values. Its user needs an admin's grant to set each one.</p>
  </div>`;
}

/** Lists the user's own tokens, or a service account's. */
export function Tokens({ account }) {
  const app = useApp();
  const query = account ? `?${new URLSearchParams({ account })}` : "";
  const tokens = useLoad((signal) => get(`/tokens${query}`, signal));
  const [form, set] = useFields({ name: "", lifetime: "30 days", readOnly: true, attributes: [], made: [] });
  const [search, setSearch] = useState("");
  const lifetimes = lifetimesFor(app.me);
  const lifetime = lifetimes.includes(form.lifetime) ? form.lifetime : lifetimes.at(-1);
  const without = (made, name) => made.filter((each) => each.name !== name);
  const action = useAction();
  const create = () =>
    action.run(async () => {
      const name = form.name.trim();
      const pairs = form.attributes.map((each) => [each.name.trim(), each.value.trim()]);
      if (new Map(pairs).size < pairs.length) throw new Error("An attribute is given twice.");
      const wanted = { token_name: name, read_only: form.readOnly, expires_in: lifetime || null };
      if (pairs.length) wanted.attributes = Object.fromEntries(pairs);
      const { token } = await call("POST", `/tokens${query}`, wanted);
      (set(({ made }) => ({ name: "", made: [...without(made, name), { name, token }] })), tokens.reload());
    });
  const drop = (name) =>
    app.openDialog(Confirm, {
      title: `Drop the token ${name}?`,
      text: "Connections that use it end at once.",
      submit: "Drop token",
      onSubmit: async () => {
        app.report(`Dropped ${name}.`, await call("DELETE", path`/tokens/${name}` + query));
        (set(({ made }) => ({ made: without(made, name) })), tokens.reload());
      },
    });
  const expiry = ({ expires_at: at }) =>
    !at ? "Never" : new Date(at) < new Date() ? html`<${Badge} tone="bad">Expired<//>` : moment(at);
  const dropButton = ({ token_name: name }) =>
    !app.me.read_only &&
    html`<${Button} kind="small" aria-label="Drop token ${name}" onClick=${() => drop(name)}>Drop<//>`;
  const rights = ({ attributes, read_only: readOnly }) => {
    if (Object.keys(attributes).length) return html`Only reads shares<${AttributeChips} attributes=${attributes} />`;
    return readOnly ? "Read-only" : "Read and write";
  };
  const hasAttributes = form.attributes.length > 0;
  const addAttribute = () => set({ attributes: [...form.attributes, { name: "", value: "" }] });
  const columns = [
    ["Name", (token) => token.token_name],
    ["Rights", rights],
    ["Created", (token) => moment(token.created_at)],
    ["Expires", expiry],
    ["Actions", dropButton, "actions"],
  ];
  const list = (rows) => {
    if (!rows.length) return html`<${Empty} icon="key" title="No tokens yet" />`;
    if (rows.length <= MAX_SHOWN) return html`<${Table} label="Tokens" columns=${columns} rows=${rows} />`;
    const found = rows.filter((token) => token.token_name.toLowerCase().includes(search.trim().toLowerCase()));
    const shown = found.sort((a, b) => (a.created_at < b.created_at ? 1 : -1)).slice(0, MAX_SHOWN);
    return html`<${TextField} type="search" label="Search tokens" hideLabel placeholder="Search by name" value=${search} onValue=${setSearch} />
      <${Table} label="Tokens" columns=${columns} rows=${shown} />
      <p class="help">Showing the newest ${shown.length} of ${count(found.length, "token")}.</p>`;
  };
  return html`<${Card} title=${account ? "Tokens" : "Your tokens"}>
    ${
      !app.me.read_only &&
      lifetimes.length > 0 &&
      html`<form class="inline" onSubmit=${submitting(create)}>
      <${TextField} label="Token name" required placeholder="dashboard" value=${form.name} onValue=${(name) => set({ name })} />
      <${Select} label="Expires" options=${lifetimes.map((time) => [time, time ? `In ${time}` : "Never"])} value=${lifetime} onValue=${(lifetime) => set({ lifetime })} />
      <${Checkbox} label="Read-only" checked=${form.readOnly || hasAttributes} disabled=${hasAttributes} onValue=${(readOnly) => set({ readOnly })} />
      <${Button} onClick=${addAttribute}>Add attribute<//>
      ${hasAttributes && html`<${AttributeFields} attributes=${form.attributes} onValue=${(attributes) => set({ attributes })} />`}
      <${Button} type="submit" kind="primary">Create token<//>
    </form>`
    }
    <${Failure} error=${action.error} />
    ${form.made.map(
      ({ name, token }) => html`<${Note} key=${name} tone="good" role="status">
        <p>Copy the secret of <strong>${name}</strong> now. It is not shown again.</p>
        <${Code} label="the secret" text=${token} />
      <//>`,
    )}
    <${Loaded} from=${tokens}>${list}<//>
  <//>`;
}
