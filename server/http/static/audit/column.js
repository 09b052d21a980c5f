// The page of one column: who could see it on a day, who did, and who changed that.

import { get, path } from "../api.js";
import { AccessList } from "../history/accesses.js";
import { startOfDay } from "../history/period.js";
import { ColumnReaders } from "../history/readers.js";
import { link } from "../router.js";
import { Button, Select, TextField } from "../ui/controls.js";
import { Badge, Card, Empty, Loaded, PageHead, Table } from "../ui/display.js";
import { count, listed, moment } from "../ui/format.js";
import { useLoad } from "../ui/hooks.js";
import { html, useState } from "../ui/preact.js";

const PAGE = 50;
const LOOKING_BACK = [
  ["1", "That day"],
  ["7", "7 days up to it"],
  ["30", "30 days up to it"],
  ["90", "90 days up to it"],
];

const dayOf = (date) => date.toLocaleDateString("sv"); // Swedish writes a date as ISO does.
const exact = (text) => new Date(text).toLocaleString("en", { dateStyle: "medium", timeStyle: "medium" });
const words = (sight) => (sight ? `${sight.exposure === "visible" ? "in the clear" : "masked"}, ${sight.rows_filtered ? "filtered rows" : "all rows"}` : "nothing");

export function ColumnPage({ share, names }) {
  const last = dayOf(new Date(share.dropped_at ?? Date.now()));
  const [[day, setDay], [days, setDays]] = [useState(last), useState("1")];
  const [start, end] = [startOfDay(day, 1 - days), startOfDay(day, 1)];
  const query = new URLSearchParams({ schema_name: names[0], table_name: names[1], column_name: names[2], start, end });
  const past = useLoad((signal) => get(`${path`/audit/shares/${share.id}/column`}?${query}`, signal), [start, end]);
  const column = names.join(".");
  // A date that is half typed has no value yet, or a year such as 0002.
  const onDay = (value) => /^[12]\d{3}-/.test(value) && setDay(value);
  return html`<${PageHead} above=${html`<a href=${link("audit", share.id)}>${share.name}</a>, a share of ${share.owner_name}`} title=${column} />
    <div class="columns">
      <${TextField} type="date" label="Day" defaultValue=${last} min=${dayOf(new Date(share.records_begin))} max=${last} onValue=${onDay} />
      <${Select} label="Period" options=${LOOKING_BACK} value=${days} onValue=${setDays} />
    </div>
    <${Card} title="Who could see it" aria-busy=${past.loading}>
      <${Loaded} from=${past}>${(data) => html`<${Spans} key=${start} past=${data} share=${share} asked=${start} />`}<//>
    <//>
    <${Card} title="Who did">
      <${ColumnReaders} shareId=${share.id} ...${{ column, start, end }} />
      <details><summary>Their statements</summary><${AccessList} shareId=${share.id} filter=${{ column, start, end }} /></details>
    <//>
    <${Card} title="Who changed that" aria-busy=${past.loading}>
      <${Loaded} from=${past}>${(data) => html`<${Changes} key=${start} changes=${data.changes} share=${share} />`}<//>
    <//>`;
}

function Spans({ past, share, asked }) {
  const rank = ({ sight }) => (sight.exposure === "visible" ? 0 : 1);
  const clear = new Set(past.spans.filter((span) => !rank(span)).map((span) => span.user_name));
  const when = ({ start, end }) =>
    [start !== past.start && `from ${exact(start)}`, end !== past.end && `until ${exact(end)}`].filter(Boolean).join(" ") || "throughout";
  const columns = [
    ["User", (span) => span.user_name],
    ["Could see", ({ sight }) => html`<${Badge} tone=${sight.exposure === "visible" ? "warn" : "accent"}>${words(sight)}<//>`],
    ["When", when],
  ];
  return html`${
    past.spans.length
      ? html`<p>${count(clear.size, "user")} could see it in the clear through this share.</p>
          <${Growing} label="Who could see it" columns=${columns} rows=${past.spans.toSorted((a, b) => rank(a) - rank(b))} />`
      : html`<${Empty} icon="view" title="Nobody could see it through this share" />`
  }
    <p class="help">
      ${new Date(past.start) > new Date(asked) && `The records begin at ${moment(past.start)}. `}The database's owner can always
      read it there. Whoever may act for a user, or set an attribute, can see what that gives.
    </p>`;
}

function Changes({ changes, share }) {
  const who = ({ actor }) =>
    actor ? html`${actor.user_name}${actor.login_name !== actor.user_name && html`<p class="help">Logged in as ${actor.login_name}</p>`}` : "Not known";
  const what = ({ details, effects }) => html`${details.map((line) => html`<p>${line}</p>`)}
    ${effects.map((each) => html`<p class="help">${listed(each.user_names)}: ${words(each.before)} → ${words(each.after)}</p>`)}`;
  const columns = [
    ["Time", (change) => exact(change.ts), "nowrap"],
    ["User", who],
    ["Change", what],
  ];
  return html`${
    changes.length
      ? html`<${Growing} label="Who changed that" columns=${columns} rows=${changes} />`
      : html`<${Empty} icon="check" title="Nothing changed in this period" text="A longer period may show how it came to be so." />`
  }
    <p class="help">A commit to a table that the policy reads can change which rows they get. Those are in the <a href=${link("audit", share.id, "history")}>share's history</a>.</p>`;
}

function Growing({ rows, ...rest }) {
  const [limit, setLimit] = useState(PAGE);
  return html`<${Table} stacks rows=${rows.slice(0, limit)} ...${rest} />
    ${rows.length > limit && html`<div class="row"><${Button} kind="small" onClick=${() => setLimit(limit * 4)}>Show more<//><span class="help">${count(rows.length - limit, "more row")}</span></div>`}`;
}
