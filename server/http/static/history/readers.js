import { get } from "../api.js";
import { Empty, Loaded, Table } from "../ui/display.js";
import { number } from "../ui/format.js";
import { useLoad } from "../ui/hooks.js";
import { html } from "../ui/preact.js";
import { historyRoute, time } from "./paging.js";

const COLUMNS = [
  ["User", (reader) => reader.user_name],
  ["In the clear", (reader) => number(reader.clear_count), "number"],
  ["Last in the clear", (reader) => reader.last_clear_ts && time(reader.last_clear_ts), "nowrap"],
  ["Masked", (reader) => number(reader.masked_count), "number"],
  ["Last masked", (reader) => reader.last_masked_ts && time(reader.last_masked_ts), "nowrap"],
];

/** Each user whose statements read a column. Those who read it in the clear come first. */
export function ColumnReaders({ shareId, column, start, end }) {
  const route = historyRoute(shareId, "readers", { column, start, end });
  const readers = useLoad((signal) => get(route, signal), route);
  const list = (rows) =>
    rows.length
      ? html`<${Table} label="Who read it" columns=${COLUMNS} rows=${rows.toSorted((a, b) => !a.clear_count - !b.clear_count)} stacks />`
      : html`<${Empty} icon="view" title="Nobody read it in this period" />`;
  return html`<div aria-busy=${readers.loading}><${Loaded} from=${readers}>${list}<//></div>`;
}
