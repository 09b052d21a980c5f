import { Loaded, Table } from "../ui/display.js";
import { html } from "../ui/preact.js";
import { Pager, folded, login, time, usePages } from "./paging.js";

export const CHANGE_COLUMNS = [
  ["Time", (change) => time(change.ts), "nowrap"],
  ["User", (change) => html`${change.user_name}${login(change)}`],
  ["Action", (change) => change.action, "nowrap"],
  ["Detail", (change) => folded(change.detail), "sql"],
];

/** A share's policy history, a page at a time. It is loaded again whenever `version` changes. */
export function ChangeList({ shareId, version }) {
  const pages = usePages(shareId, "changes", {}, version);
  const list = ({ changes }) =>
    changes.length
      ? html`<${Table} key=${changes[0].ts} label="Changes" columns=${CHANGE_COLUMNS} rows=${changes} stacks />`
      : html`<p class="help">No change is as recent as the history goes back.</p>`;
  return html`<div class="stack tight" aria-busy=${pages.loading}>
    <${Loaded} from=${pages}>${(data) => html`${list(data)}<${Pager} label="Pages of changes" pages=${pages} />`}<//>
  </div>`;
}
