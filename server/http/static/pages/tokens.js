import { call, get, path } from "../api.js";
import { Button, Checkbox, Select, TextField, submitting } from "../ui/controls.js";
import { Badge, Card, Code, Empty, Failure, Loaded, Note, PageHead, Table } from "../ui/display.js";
import { moment } from "../ui/format.js";
import { useAction, useApp, useFields, useLoad } from "../ui/hooks.js";
import { Confirm } from "../ui/overlays.js";
import { html } from "../ui/preact.js";

const LIFETIMES = [...["7 days", "30 days", "90 days", "1 year"].map((time) => [time, `In ${time}`]), ["", "Never"]];

export const TokensPage = () =>
  html`<div class="page">
    <${PageHead} title="Tokens" />
    <p class="help">A token logs in like your password, from a Postgres client, and is the bearer for the HTTP API.</p>
    <${Tokens} />
  </div>`;

/** Lists the user's own tokens, or a service account's. */
export function Tokens({ account }) {
  const app = useApp();
  const query = account ? `?${new URLSearchParams({ account })}` : "";
  const tokens = useLoad((signal) => get(`/tokens${query}`, signal));
  const [form, set] = useFields({ name: "", lifetime: "30 days", readOnly: true, made: null });
  const action = useAction();
  const create = () =>
    action.run(async () => {
      const wanted = { token_name: form.name, read_only: form.readOnly, expires_in: form.lifetime || null };
      const { token } = await call("POST", `/tokens${query}`, wanted);
      (set({ name: "", made: { name: form.name, token } }), tokens.reload());
    });
  const drop = (name) =>
    app.openDialog(Confirm, {
      title: `Drop the token ${name}?`,
      text: "Connections that use it end at once.",
      submit: "Drop token",
      onSubmit: async () => {
        app.report(`Dropped ${name}.`, await call("DELETE", path`/tokens/${name}` + query));
        (set({ made: null }), tokens.reload());
      },
    });
  const expiry = ({ expires_at: at }) =>
    !at ? "Never" : new Date(at) < new Date() ? html`<${Badge} tone="bad">Expired<//>` : moment(at);
  const dropButton = ({ token_name: name }) =>
    !app.me.read_only &&
    html`<${Button} kind="small" aria-label="Drop token ${name}" onClick=${() => drop(name)}>Drop<//>`;
  const columns = [
    ["Name", (token) => token.token_name],
    ["Rights", (token) => (token.read_only ? "Read-only" : "Read and write")],
    ["Created", (token) => moment(token.created_at)],
    ["Expires", expiry],
    ["Actions", dropButton, "actions"],
  ];
  const list = (rows) =>
    rows.length
      ? html`<${Table} label="Tokens" columns=${columns} rows=${rows} />`
      : html`<${Empty} icon="key" title="No tokens yet" />`;
  return html`<${Card} title=${account ? "Tokens" : "Your tokens"}>
    ${
      !app.me.read_only &&
      html`<form class="inline" onSubmit=${submitting(create)}>
      <${TextField} label="Token name" required placeholder="dashboard" value=${form.name} onValue=${(name) => set({ name })} />
      <${Select} label="Expires" options=${LIFETIMES} value=${form.lifetime} onValue=${(lifetime) => set({ lifetime })} />
      <${Checkbox} label="Read-only" checked=${form.readOnly} onValue=${(readOnly) => set({ readOnly })} />
      <${Button} type="submit" kind="primary">Create token<//>
    </form>`
    }
    <${Failure} error=${action.error} />
    ${
      form.made &&
      html`<${Note} tone="good" role="status">
      <p>Copy the secret of <strong>${form.made.name}</strong> now. It is not shown again.</p>
      <${Code} label="the secret" text=${form.made.token} />
    <//>`
    }
    <${Loaded} from=${tokens}>${list}<//>
  <//>`;
}
