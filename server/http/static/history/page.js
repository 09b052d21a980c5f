// A share's history, for its owner and for auditors. The filters are in the address, so it can be kept or passed on.

import { get } from "../api.js";
import { useQuery } from "../router.js";
import { Button, Checkbox, Select, TextField } from "../ui/controls.js";
import { Card, Failure } from "../ui/display.js";
import { useLoad } from "../ui/hooks.js";
import { html, useMemo, useState } from "../ui/preact.js";
import { AccessList, columnLink } from "./accesses.js";
import { ChangeList } from "./changes.js";
import { Chart } from "./chart.js";
import { historyRoute } from "./paging.js";
import { PERIODS, isDay, timesOf, today } from "./period.js";

const USUAL_PERIOD = "7";
const OUTCOMES = [["", "Any"], ...["ok", "refused", "error", "canceled"].map((word) => [word, word])];
const EXPOSURES = [
  ["", "Either way"],
  ["clear", "In the clear"],
  ["masked", "Masked"],
];

/** It needs only `share.id`. */
export function History({ share }) {
  const [query, setQuery] = useQuery();
  const [refreshes, setRefreshes] = useState(0);
  const version = [refreshes, share.updated_ts];
  const { user, table, column, outcome, from, to } = query;
  const period = PERIODS.some(([value]) => value === query.period) ? query.period : USUAL_PERIOD;
  const times = useMemo(() => timesOf({ period, from, to }), [period, from, to, refreshes]);
  const kinds = { ...times, outcome, catalog_queries: Boolean(query.catalog) };
  const filter = { ...kinds, user, table, column, exposure: column && query.exposure };
  const isNamed = Boolean(user || table || column);
  const actions = html`<${Button} onClick=${() => setRefreshes(refreshes + 1)}>Refresh<//>`;
  return html`<${Card} title="Access history" actions=${actions}>
      <${Filters} shareId=${share.id} version=${version} query=${{ ...query, period }} set=${(changes) => setQuery({ ...query, ...changes })}>
        <${Button} kind="small" aria-disabled=${!Object.keys(query).length} onClick=${() => setQuery({})}>Clear filters<//>
      <//>
      ${!isNamed && html`<${Chart} shareId=${share.id} filter=${kinds} version=${version} />`}
      <${AccessList} shareId=${share.id} filter=${filter} version=${version}
        whenEmpty=${isNamed || outcome ? undefined : "Nobody has read it in this period"} />
    <//>
    <${Card} title="Changes"><${ChangeList} shareId=${share.id} version=${version} /><//>`;
}

function Filters({ shareId, version, query, set, children }) {
  const choices = useLoad((signal) => get(historyRoute(shareId, "choices"), signal), [shareId, version]);
  const field = (name) => ({ value: query[name] ?? "", onValue: (value) => set({ [name]: value }) });
  // The address may hold a name that the history does not have.
  const names = (name, list = []) => [["", "Any"], ...[...new Set([...list, query[name]])].filter(Boolean).map((each) => [each, each])];
  const setPeriod = (period) => set({ period, ...(period === "days" ? { from: today(), to: today() } : { from: "", to: "" }) });
  const setColumn = (column) => set({ column, exposure: column && query.exposure });
  const isBackwards = isDay(query.from) && isDay(query.to) && query.to < query.from;
  const page = query.column && columnLink(shareId, query.column);
  return html`<div class="history-filters" role="search" aria-label="Filters">
      <${Select} label="Period" options=${PERIODS} value=${query.period} onValue=${setPeriod} />
      ${
        query.period === "days" &&
        html`<${TextField} type="date" label="First day" ...${field("from")} />
          <${TextField} type="date" label="Last day" error=${isBackwards && "it is before the first day"} ...${field("to")} />`
      }
      <${Select} label="User" options=${names("user", choices.data?.users)} ...${field("user")} />
      <${Select} label="Outcome" options=${OUTCOMES} ...${field("outcome")} />
      <${Select} label="Table" options=${names("table", choices.data?.tables)} ...${field("table")} />
      <div class="double">
        <${Select} label="Column" options=${names("column", choices.data?.columns)} value=${query.column ?? ""} onValue=${setColumn} />
      </div>
      ${query.column && html`<${Select} label="Read" options=${EXPOSURES} ...${field("exposure")} />`}
    </div>
    <div class="row wrap list-foot">
      <${Checkbox} label="Show catalog queries" checked=${Boolean(query.catalog)} onValue=${(isOn) => set({ catalog: isOn && "1" })} />
      ${page && html`<a href=${page}>Who could see this column, and who changed that</a>`}
      ${children}
    </div>
    <${Failure} error=${choices.error} onRetry=${choices.reload} />`;
}
