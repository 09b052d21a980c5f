import { get } from "../api.js";
import { Failure } from "../ui/display.js";
import { count, number, ownTimeZone } from "../ui/format.js";
import { useLoad } from "../ui/hooks.js";
import { html } from "../ui/preact.js";
import { historyRoute } from "./paging.js";

const LABELS = { hour: { hour: "numeric" }, day: { month: "short", day: "numeric" }, month: { month: "short", year: "numeric" } };
// A narrow chart shows only every second one of these.
const MAX_LABELS = 8;

/** Counts the statements in each hour, day or month of the browser's time zone, as the rows' times are shown. */
export function Chart({ shareId, filter, version }) {
  const route = historyRoute(shareId, "counts", { ...filter, time_zone: ownTimeZone() });
  const counts = useLoad((signal) => get(route, signal), [route, version]);
  if (counts.error) return html`<${Failure} error=${counts.error} onRetry=${counts.reload} />`;
  return counts.data?.periods.some((period) => period.ok + period.failed) && html`<${Bars} ...${counts.data} />`;
}

function Bars({ unit, periods }) {
  const total = (key) => periods.reduce((sum, period) => sum + period[key], 0);
  const most = Math.max(...periods.map((period) => period.ok + period.failed), 2);
  const step = 10 ** Math.floor(Math.log10(most)) * (most < 10 ? 2 : 1);
  const top = Math.ceil(most / step) * step;
  const every = Math.ceil(periods.length / MAX_LABELS);
  const bar = (period, index) => {
    const label = new Date(period.start).toLocaleString("en", LABELS[unit]);
    const place = (periods.length - 1 - index) / every;
    return html`<div class="bar" title="${label}: ${period.ok} ok, ${period.failed} failed">
      ${["failed", "ok"].map((key) => period[key] > 0 && html`<div class=${key} style=${{ height: `${(100 * period[key]) / top}%` }}></div>`)}
      ${Number.isInteger(place) && html`<span class=${place % 2 ? "minor" : ""}>${label}</span>`}
    </div>`;
  };
  const words = `${count(total("ok"), "statement")} ran, and ${number(total("failed"))} failed`;
  return html`<figure class="chart">
    <figcaption class="row">
      <span class="key ok"></span>${number(total("ok"))} ok<span class="key failed"></span>${number(total("failed"))} refused or failed
    </figcaption>
    <div class="plot" role="img" aria-label=${words}>
      <div class="axis">${[top, top / 2, 0].map((value) => html`<span>${number(value)}</span>`)}</div>
      <div class="bars">${periods.map(bar)}</div>
    </div>
  </figure>`;
}
