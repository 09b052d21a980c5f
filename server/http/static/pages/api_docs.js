// The page for openapi.json. It needs no login.

import { get } from "../api.js";
import { copy } from "../ui/clipboard.js";
import { Badge, Card, Code, Loaded, PageHead, Table } from "../ui/display.js";
import { AppContext, useLoad } from "../ui/hooks.js";
import { html, render } from "../ui/preact.js";
import { restoreTheme } from "../ui/theme.js";

const TONES = { get: "good", delete: "bad" };

const Prose = ({ text = "" }) => text.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

function Type({ schema }) {
  const name = schema.$ref?.split("/").at(-1);
  if (name) return html`<a href="#${name}">${name}</a>`;
  if (schema.anyOf)
    return schema.anyOf.map((option, index) => html`${index > 0 && " or "}<${Type} schema=${option} />`);
  if (schema.additionalProperties?.type) return html`names, each with a <${Type} schema=${schema.additionalProperties} />`;
  if (schema.items) return html`list of <${Type} schema=${schema.items} />`;
  return (schema.enum ?? (schema.const && [schema.const]))?.join(" | ") ?? schema.format ?? schema.type ?? "any";
}

/** What null or an empty list stands for is in the notes. */
const usual = (value) => !["null", "[]", "{}", undefined].includes(JSON.stringify(value)) && html`<code>${JSON.stringify(value)}</code>`;

/** A parameter can only be left out, and not be null. */
const withoutNull = (schema) => (schema.anyOf ? { anyOf: schema.anyOf.filter(({ type }) => type !== "null") } : schema);

const FIELDS = [
  ["Name", (field) => html`<code>${field.name}</code> ${field.in === "header" && html`<${Badge}>header<//>`} ${field.required && field.in !== "path" && html`<${Badge}>required<//>`}`, "nowrap"],
  ["Type", (field) => html`<${Type} schema=${field.in ? withoutNull(field.schema) : field.schema} />`],
  ["Default", (field) => usual(field.schema.default)],
  ["Notes", (field) => html`<${Prose} text=${field.description ?? field.schema.description} />`],
];

function Operation({ method, route, description, parameters = [], requestBody, responses, ...extras }) {
  const body = (verb, { content } = {}) => {
    const { "application/json": json, ...files } = content ?? {};
    const types = [...(json ? [html`<${Type} schema=${json.schema} />`] : []), ...Object.keys(files).map((name) => html`<code>${name}</code>`)];
    return types.length > 0 && html`${verb} ${types.map((type, index) => html`${index > 0 && " or "}${type}`)}.${" "}`;
  };
  const name = `${method.toUpperCase()} ${route}`;
  return html`<div class="operation" role="group" aria-label=${name}>
    <h3><${Badge} tone=${TONES[method] ?? "accent"}>${method.toUpperCase()}<//> <code>${route}</code> ${extras["x-reading-route"] && html`<${Badge}>reading route<//>`}</h3>
    <p><${Prose} text=${description} /> ${body("Takes", requestBody)}${body("Gives", responses[200])}</p>
    ${extras["x-needs"] && html`<p><strong>Needs:</strong> <${Prose} text=${extras["x-needs"]} /></p>`}
    <${Code} label="the example of ${name}" text=${extras["x-codeSamples"][0].source} />
    ${parameters.length > 0 && html`<${Table} label="Parameters of ${name}" columns=${FIELDS} rows=${parameters} stacks />`}
  </div>`;
}

function Model({ name, schema }) {
  const fields = Object.entries(schema.properties ?? {}).map(([field, type]) => ({
    name: field,
    schema: type,
    required: schema.required?.includes(field),
  }));
  return html`<div class="operation" id=${name}>
    <h3>${name}</h3>${schema.description && html`<p><${Prose} text=${schema.description} /></p>`}
    <${Table} label=${name} columns=${FIELDS} rows=${fields} stacks />
  </div>`;
}

function reference({ info, paths, components }) {
  const operations = Object.entries(paths).flatMap(([route, methods]) =>
    Object.entries(methods).map(([method, rest]) => ({ route, method, ...rest })),
  );
  const groups = Map.groupBy(operations, (operation) => operation.tags[0]);
  return html`<p><${Prose} text=${info.description} /> A refusal gives a <a href="#Problem">Problem</a>.</p>
    <p>Make a token on the console's <a href="/#/tokens">Tokens</a> page, or with <code>CREATE TOKEN</code>. Untick Read-only there if it is to upload or change anything. The examples use these variables:</p>
    <${Code} label="the variables" text=${`URL=${location.origin}\nTOKEN=dks_…`} />
    <nav class="row wrap" aria-label="Subjects">${[...groups.keys(), "Models"].map((tag) => html`<a class="button small" href="#subject-${encodeURIComponent(tag)}">${tag}</a>`)}</nav>
    ${[...groups].map(([tag, group]) => html`<${Card} title=${tag} id="subject-${tag}">${group.map((operation) => html`<${Operation} ...${operation} />`)}<//>`)}
    <${Card} title="Models" id="subject-Models">${Object.entries(components.schemas).map(([name, schema]) => html`<${Model} name=${name} schema=${schema} />`)}<//>`;
}

const ApiDocs = () =>
  html`<main class="page">
    <${PageHead} above=${html`<a href="/">duckshare</a>`} title="HTTP API"><a class="button" href="/api/v1/openapi.json">openapi.json</a><//>
    <${Loaded} from=${useLoad((signal) => get("/openapi.json", signal))}>${reference}<//>
  </main>`;

restoreTheme();
render(html`<${AppContext.Provider} value=${{ copy }}><${ApiDocs} /><//>`, document.body);
