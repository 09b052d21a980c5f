// One run of a statement: its progress, then its rows, chart and downloads, or else its error.

import { Button, Tabs } from "../ui/controls.js";
import { Card, Failure, Note } from "../ui/display.js";
import { bytes, count } from "../ui/format.js";
import { useAction } from "../ui/hooks.js";
import { Menu } from "../ui/overlays.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../ui/preact.js";
import { Chart } from "./chart.js";
import { Grid } from "./grid.js";
import { download, FORMATS, MAX_RESULT_BYTES, runQuery } from "./query.js";

const REDRAW_MILLISECONDS = 200;

/**
 * Keeps the latest run. It has its `request`, and `isRunning` with the rows so far, or its result, or an `error`, or
 * `isCanceled`. The last two have no rows, so that those of a failed run cannot be taken for its result.
 */
export function useRun() {
  const [run, setRun] = useState(null);
  const latest = useRef();
  useEffect(() => () => latest.current?.abort(), []);
  const start = async (request, title, explain) => {
    latest.current?.abort();
    const own = (latest.current = new AbortController());
    const startedAt = performance.now();
    const show = (state) =>
      latest.current === own && setRun({ request, title, startedAt, seconds: (performance.now() - startedAt) / 1000, ...state });
    let soFar = {};
    const showProgress = () => show({ ...soFar, isRunning: true });
    const timer = setInterval(showProgress, REDRAW_MILLISECONDS);
    showProgress();
    try {
      show(await runQuery(request, own.signal, (progress) => (soFar = progress)));
    } catch (error) {
      show(own.signal.aborted ? { isCanceled: true } : { error, place: explain(error), dropped: soFar.rows?.length });
    } finally {
      clearInterval(timer);
    }
  };
  const cancel = () => latest.current?.abort();
  return { run, start, cancel, clear: () => (cancel(), (latest.current = null), setRun(null)) };
}

function statusOf({ isRunning, isCanceled, isCut, error, columns, rows, tag, seconds }) {
  const time = `${seconds.toFixed(isRunning ? 1 : 2)} s`;
  if (isRunning) return `Running for ${time}${rows ? `, ${count(rows.length, "row")} so far` : ""}`;
  if (error || isCanceled) return `${error ? "Failed" : "Canceled"} after ${time}`;
  if (isCut) return `Only the first ${count(rows.length, "row")}`;
  return `${columns.length ? count(rows.length, "row") : tag || "Done"} in ${time}`;
}

export function Result({ run, fileName, view, onView }) {
  const { title, columns, rows, isRunning } = run;
  const [saving, stopper, head] = [useAction(), useRef(), useRef()];
  // The buttons that start and stop a download take each other's place, and so must hand on the focus.
  useLayoutEffect(() => {
    if (stopper.current && document.activeElement === document.body) head.current.querySelector(":scope > button").focus({ preventScroll: true });
  }, [saving.busy]);
  useEffect(() => () => stopper.current?.abort(), []);
  const save = (format) =>
    saving.run(() => download(run.request, format, fileName, (stopper.current = new AbortController()).signal));
  const hasTable = columns?.length > 0;
  const formats = Object.values(FORMATS).map((format) => [format.words, () => save(format)]);
  const downloads = saving.busy
    ? html`<${Button} kind="small" aria-busy="true" onClick=${() => stopper.current.abort()}>Stop the download<//>`
    : html`<${Menu} label="Download" icon="download" items=${formats} />`;
  return html`<${Card} aria-label=${title}>
    <header class="result-head" ref=${head}>
      <div>
        <h2 class="name" title=${title}>${title}</h2>
        <p class="help" role="status" aria-busy=${Boolean(isRunning)}>${statusOf(run)}</p>
      </div>
      ${hasTable && html`<${Tabs} label="View" tabs=${{ table: "Table", chart: "Chart" }} value=${view} onValue=${onView} />`}
      ${hasTable && !isRunning && downloads}
    </header>
    ${
      run.error &&
      html`<${Failure} error=${run.request.read_as ? explained(run.error, "A reader's run", "It was not run as them.") : run.error}>
        ${run.place && html`<p class="help">${run.place}</p>`}
        ${run.dropped > 0 && html`<p class="help">The rows that came before the failure are not the whole result, so they are not shown.</p>`}
      <//>`
    }
    ${run.isCanceled && html`<p class="help">The statement was stopped. What it had committed by then stays.</p>`}
    ${
      run.isCut &&
      html`<${Note} tone="warn" role="alert">
        <p>This is not the whole result. The worksheet keeps ${bytes(MAX_RESULT_BYTES)} of one, and stopped the statement there. Download it to get all its rows.</p>
      <//>`
    }
    <${Failure} error=${saving.error?.name !== "AbortError" && explained(saving.error, "A download", "It was not run again.")} />
    ${run.notices?.map((notice) => html`<${Note}><p>${notice}</p><//>`)}
    ${hasTable && (view === "chart" ? html`<${Chart} columns=${columns} rows=${rows} />` : html`<${Grid} label="Rows" columns=${columns} rows=${rows} />`)}
  <//>`;
}

/** The server's refusal would speak of a read-only token. */
const explained = (error, what, outcome) =>
  error?.sqlstate === "25006" ? { message: `${what} can only read, and this SQL changes something. ${outcome}` } : error;
