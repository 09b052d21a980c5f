// What the lists of accesses and of changes share: their requests, their pages, and some of their cells.

import { get, path } from "../api.js";
import { Button } from "../ui/controls.js";
import { useLoad } from "../ui/hooks.js";
import { html, useState } from "../ui/preact.js";

const FOLDED_CHARS = 60;

/** Leaves out the filters that are not set. */
export function historyRoute(shareId, part, filter = {}) {
  const query = new URLSearchParams(Object.entries(filter).filter(([, value]) => value));
  return `${path`/history/${shareId}/${part}`}?${query}`;
}

/** Is like useLoad, with `Pager`'s properties added. It returns to the first page when the filter or `version` changes. */
export function usePages(shareId, part, filter, version) {
  const key = JSON.stringify([shareId, filter, version]);
  const [visited, setVisited] = useState({});
  const ends = visited.key === key ? visited.ends : [];
  const route = historyRoute(shareId, part, { ...filter, end: ends.at(-1) ?? filter.end });
  const page = useLoad((signal) => get(route, signal), [route, version]);
  return { ...page, ends, setEnds: (next) => setVisited({ key, ends: next }) };
}

/** A button that leads nowhere is not disabled in the usual way, since the keyboard's focus would be lost with it. */
export function Pager({ label, pages: { data, loading, ends, setEnds } }) {
  if (!ends.length && !data.next_end) return null;
  const button = (words, isPossible, next) =>
    html`<${Button} kind="small" aria-disabled=${!isPossible} onClick=${() => isPossible && !loading && setEnds(next)}>${words}<//>`;
  return html`<nav class="row" aria-label=${label}>
    ${button("Newest", ends.length > 0, [])}
    ${button("Newer", ends.length > 0, ends.slice(0, -1))}
    ${button("Older", Boolean(data.next_end), [...ends, data.next_end])}
    <span class="help" role="status">Page ${ends.length + 1}</span>
  </nav>`;
}

export const folded = (text) =>
  text.length > FOLDED_CHARS ? html`<details><summary>${text.slice(0, FOLDED_CHARS)}…</summary><pre>${text}</pre></details>` : text;

export const login = ({ user_name: user, login_name: name }) =>
  name && name !== user && html`<p class="help nowrap">Logged in as ${name}</p>`;

export const time = (text) =>
  html`<time datetime=${text}>${new Date(text).toLocaleString("en", { dateStyle: "medium", timeStyle: "medium" })}</time>`;
