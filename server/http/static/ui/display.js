// What shows things: headings, tables, and the empty, waiting and failed states.

import { Button, IconButton } from "./controls.js";
import { count, number, sentence } from "./format.js";
import { useApp, useFields } from "./hooks.js";
import { Icon } from "./icons.js";
import { html, useEffect } from "./preact.js";

export function PageHead({ above, title, badges, children }) {
  useEffect(() => void (document.title = `${title} · duckshare`), [title]);
  return html`<header class="page-head">
    <div>
      ${above && html`<p class="above">${above}</p>`}
      <div class="row"><h1>${title}</h1>${badges}</div>
    </div>
    <div class="row">${children}</div>
  </header>`;
}

export const Card = ({ title, actions, children, ...rest }) =>
  html`<section class="card" aria-label=${title} ...${rest}>
    ${title && html`<header><h2>${title}</h2><div class="row">${actions}</div></header>`}${children}
  </section>`;

export const Badge = ({ tone = "", children, ...rest }) =>
  html`<span class="badge ${tone}" ...${rest}>${children}</span>`;

export const AttributeChips = ({ attributes }) =>
  html`<span class="row wrap">
    ${Object.entries(attributes ?? {}).map(([name, value]) => html`<code class="chip">${name} = ${value}</code>`)}
  </span>`;

export const Empty = ({ icon, title, text, children }) =>
  html`<div class="empty">
    <${Icon} name=${icon} /><strong>${title}</strong>${text && html`<p>${text}</p>`}${children}
  </div>`;

export const Note = ({ tone = "", children, ...rest }) =>
  html`<div class="note ${tone}" ...${rest}>
    <${Icon} name=${{ good: "check", "": "shield" }[tone] ?? "alert"} /><div>${children}</div>
  </div>`;

export const Failure = ({ error, onRetry, children }) =>
  error &&
  html`<${Note} tone="bad" role="alert">
    <p>${sentence(error.message)}</p>${error.hint && html`<p>${error.hint}</p>`}
    ${children || (onRetry && html`<${Button} kind="small" onClick=${onRetry}>Try again<//>`)}
  <//>`;

/** `from` is what useLoad gives, and the child is a function of its data. */
export function Loaded({ from, children }) {
  if (from.error && !from.loading) return html`<${Failure} error=${from.error} onRetry=${from.reload} />`;
  return from.data ? children(from.data) : html`<p class="waiting" role="status">Loading…</p>`;
}

/** `columns` holds a heading, a function from a row to its cell, and perhaps a class. With `stacks`, no cell is off a phone's screen. */
export const Table = ({ label, columns, rows, stacks = columns.some(([, , kind]) => kind === "actions") }) =>
  html`<div class="table ${stacks ? "stacks" : ""}" tabindex="0" role="group" aria-label=${label}>
    <table aria-label=${label}>
      <thead>
        <tr>
          ${columns.map(
            ([heading, , kind]) =>
              html`<th scope="col" class=${kind}>${kind === "actions" ? html`<span class="offscreen">${heading}</span>` : heading}</th>`,
          )}
        </tr>
      </thead>
      <tbody>
        ${rows.map((row) => html`<tr>${columns.map(([heading, cell, kind]) => html`<td class=${kind} data-heading=${stacks ? heading : null}>${cell(row)}</td>`)}</tr>`)}
      </tbody>
    </table>
  </div>`;

/** Shows the API's `Rows` as a table. `heading` gives what stands above a column, from its name and its place. */
export function DataRows({ label, sample, whenEmpty, heading = (name) => name }) {
  const cell = (index) => (row) => row[index] ?? html`<span class="null">NULL</span>`;
  const columns = sample.columns.map((name, index) => [
    heading(name, index),
    cell(index),
    sample.is_number[index] ? "data number" : "data",
  ]);
  const [shown, all] = [sample.rows.length, sample.row_count];
  const text = all > shown ? `Showing ${number(shown)} of ${count(all, "row")}.` : all ? `${count(all, "row")}.` : `Showing ${count(shown, "row")}.`;
  return html`<${Table} label=${label} columns=${columns} rows=${sample.rows} /><p class="help">${shown ? text : whenEmpty}</p>`;
}

// Rules can give a finding for each of thousands of tables.
const FINDINGS_OF_A_KIND = 3;
const MORE_FINDINGS = 100;

export function Findings({ findings, withFixes }) {
  const [limits, setLimits] = useFields({});
  if (!findings.length) return html`<${Note} tone="good"><p>CHECK SHARE finds nothing wrong.</p><//>`;
  const note = (finding) => html`<${Note} tone=${{ error: "bad", warning: "warn" }[finding.severity]}>
    <p>${finding.message} <${Badge}>${finding.code}<//></p>
    ${withFixes && finding.fix && html`<${Code} label="the fix" text=${finding.fix} />`}
  <//>`;
  const ordered = ["error", "warning", "info"].flatMap((severity) =>
    findings.filter((each) => each.severity === severity),
  );
  return [...Map.groupBy(ordered, (finding) => finding.code)].map(([code, alike]) => {
    const limit = limits[code] ?? FINDINGS_OF_A_KIND;
    return html`${alike.slice(0, limit).map(note)}
      ${
        alike.length > limit &&
        html`<div class="row">
          <${Button} kind="small" onClick=${() => setLimits({ [code]: limit + MORE_FINDINGS })}>Show more<//>
          <span class="help">${count(alike.length - limit, "more finding")} of the kind ${code}</span>
        </div>`
      }`;
  });
}

export function Code({ label, text }) {
  const { copy } = useApp();
  return html`<div class="code">
    <pre tabindex="0" role="group" aria-label=${sentence(label)}>${text}</pre>
    <${IconButton} icon="copy" label="Copy ${label}" onClick=${() => copy(text)} />
  </div>`;
}

export const Facts = ({ facts }) =>
  html`<dl class="facts">${facts.map(([term, value]) => html`<div><dt>${term}</dt><dd>${value}</dd></div>`)}</dl>`;
