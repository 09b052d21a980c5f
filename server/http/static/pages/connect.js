// Connection strings for a share's readers.

import { Select, TextField } from "../ui/controls.js";
import { Card, Code } from "../ui/display.js";
import { useApp, useFields } from "../ui/hooks.js";
import { html } from "../ui/preact.js";

const escaped = (text) => encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);

export function Connect({ share, owner, user = "" }) {
  const { me } = useApp();
  const [form, set] = useFields({
    user,
    host: location.hostname,
    port: String(me.postgres_port),
    tls: me.postgres_tls ? "verify-full" : "",
  });
  // An unrestricted share opens by its name only for those with a grant, so others need its URL.
  const database = share.access === "UNRESTRICTED" ? share.url : `${owner}.${share.name}`;
  const [name, place] = [escaped(form.user || "USER"), `${form.host}:${form.port}/${escaped(database)}`];
  const url = `postgresql://${name}@${place}${form.tls && `?sslmode=${form.tls}`}`;
  const strings = [
    ["psql", `psql '${url.replaceAll("'", "%27")}'`],
    ["Python", `psycopg.connect(${JSON.stringify(url)}, password=token)`],
    ["JDBC", `jdbc:postgresql://${place}?user=${name}${form.tls && `&sslmode=${form.tls}`}`],
    ["Database name, for a BI tool's PostgreSQL connector", database],
    ["From another duckshare connection", `ATTACH '${share.url.replaceAll("'", "''")}';`],
  ];
  const field = (key) => ({ value: form[key], onValue: (value) => set({ [key]: value }) });
  return html`<${Card} title="Connection strings">
    <p class="help">Readers log in with their own password or token, from any PostgreSQL client.</p>
    <div class="columns four">
      <${TextField} label="User" placeholder="USER" ...${field("user")} />
      <${TextField} label="Host" ...${field("host")} />
      <${TextField} label="Port" inputmode="numeric" ...${field("port")} />
      <${Select} label="TLS" options=${[
        ["", "The client's default"],
        ["require", "require"],
        ["verify-full", "verify-full"],
      ]} ...${field("tls")} />
    </div>
    ${strings.map(([label, text]) => html`<div class="field"><h3>${label}</h3><${Code} label=${label} text=${text} /></div>`)}
  <//>`;
}
