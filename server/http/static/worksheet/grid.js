// One page of a result. The arrow keys move between its cells, and Enter opens a cell's whole value.

import { Button, IconButton } from "../ui/controls.js";
import { Code } from "../ui/display.js";
import { number } from "../ui/format.js";
import { useApp } from "../ui/hooks.js";
import { Dialog } from "../ui/overlays.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../ui/preact.js";

const PAGE_ROWS = 100;
// Drawing more cells or longer values than this makes each keystroke lag.
const PAGE_CELLS = 4000;
const CELL_CHARS = 200;
const DIALOG_CHARS = 50_000;

export const isNumber = ({ type }) => /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|BIGNUM|DECIMAL\(.*\))$/.test(type);

const clamp = (value, last) => Math.max(0, Math.min(value, last));

const cut = (text, most) => (text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text);

/** Draws a value on one short line. */
export const shown = (value) => (value === null ? html`<span class="null">NULL</span>` : cut(value, CELL_CHARS).replace(/\r?\n/g, "↵"));

export function Grid({ label, columns, rows }) {
  const app = useApp();
  const [[row, column], setCursor] = useState([0, 0]);
  const [table, takesFocus] = [useRef(), useRef(false)];
  const size = Math.max(5, Math.min(PAGE_ROWS, Math.floor(PAGE_CELLS / columns.length)));
  const [first, pages] = [row - (row % size), Math.ceil(rows.length / size)];
  const end = Math.min(first + size, rows.length);
  const page = useMemo(() => rows.slice(first, end), [rows, first, end]);
  const kinds = columns.map((each) => (isNumber(each) ? "data number" : "data"));
  useLayoutEffect(() => void (table.current.parentNode.scrollTop = 0), [first]);
  useLayoutEffect(() => {
    if (takesFocus.current) table.current.querySelector("td[tabindex='0']")?.focus();
    takesFocus.current = false;
  });
  const moveTo = (toRow, toColumn) => setCursor([clamp(toRow, rows.length - 1), clamp(toColumn, columns.length - 1)]);
  const value = () => page[row - first][column];
  const open = () => app.openDialog(ValueDialog, { title: `${columns[column].name}, row ${number(row + 1)}`, value: value() });
  const onKeyDown = (event) => {
    const isFar = event.ctrlKey || event.metaKey;
    if (!rows.length) return;
    if (event.key === "Enter" && !isFar) return event.preventDefault(), open();
    if (event.key === "c" && isFar && getSelection().isCollapsed) return app.copy(value() ?? "");
    const to = {
      ...{ ArrowUp: [row - 1, column], ArrowDown: [row + 1, column], ArrowLeft: [row, column - 1], ArrowRight: [row, column + 1] },
      ...{ PageUp: [row - size, column], PageDown: [row + size, column] },
      ...{ Home: [isFar ? 0 : row, 0], End: [isFar ? Infinity : row, Infinity] },
    }[event.key];
    if (to) (event.preventDefault(), (takesFocus.current = true), moveTo(...to));
  };
  const onFocusIn = ({ target }) => target.matches("td") && moveTo(first + target.parentNode.sectionRowIndex, target.cellIndex - 1);
  const line = (values, at) => html`<tr aria-rowindex=${first + at + 2}>
    <th scope="row" class="number">${number(first + at + 1)}</th>
    ${values.map((each, index) => html`<td class=${kinds[index]} tabindex=${first + at === row && index === column ? 0 : -1}>${shown(each)}</td>`)}
  </tr>`;
  const turn = (icon, words, to) =>
    html`<${IconButton} icon=${icon} label=${words} aria-disabled=${clamp(to, pages - 1) === first / size} onClick=${() => turnTo(to)} />`;
  const turnTo = (to) => moveTo(clamp(to, pages - 1) * size, column);
  const onPage = ({ target }) => {
    const to = clamp(Math.floor(target.valueAsNumber - 1) || 0, pages - 1);
    turnTo(to);
    target.value = to + 1;
  };
  return html`<div class="table grid">
      <table ref=${table} role="grid" aria-label=${label} aria-readonly="true" aria-rowcount=${rows.length + 1}
        onKeyDown=${onKeyDown} onfocusin=${onFocusIn} onDblClick=${({ target }) => target.closest("td") && open()}>
        <thead>
          <tr aria-rowindex="1">
            <th scope="col"><span class="offscreen">Row</span></th>
            ${columns.map(({ name, type }, index) => html`<th scope="col" class=${kinds[index]} title="${name} ${type}"><span class="name">${name}</span> <span class="name help">${type.toLowerCase()}</span></th>`)}
          </tr>
        </thead>
        <tbody>${page.map(line)}</tbody>
      </table>
    </div>
    ${
      pages > 1 &&
      html`<nav class="pager row" aria-label="Pages of ${label}">
        <span class="help grow">Rows ${number(first + 1)}–${number(end)}</span>
        ${turn("first", "First page", 0)}${turn("back", "Previous page", first / size - 1)}
        <${PageField} page=${first / size + 1} onChange=${onPage} /><span class="help nowrap">of ${number(pages)}</span>
        ${turn("chevron", "Next page", first / size + 1)}${turn("last", "Last page", pages - 1)}
      </nav>`
    }`;
}

/** It is set only when the page turns, so that rows which arrive do not undo what is being typed. */
function PageField({ page, onChange }) {
  const input = useRef();
  useLayoutEffect(() => void (input.current.value = page), [page]);
  return html`<input ref=${input} type="number" min="1" aria-label="Page" onChange=${onChange} />`;
}

function ValueDialog({ title, value }) {
  const { copy } = useApp();
  const body = !value
    ? html`<p>${value === null ? "The value is NULL." : "The value is empty text."}</p>`
    : value.length <= DIALOG_CHARS
      ? html`<${Code} label="the value" text=${value} />`
      : html`<div class="stack tight">
          <div class="code"><pre tabindex="0" role="group" aria-label="The start of the value">${cut(value, DIALOG_CHARS)}</pre></div>
          <div class="row"><p class="help grow">This is only the start of the value.</p><${Button} onClick=${() => copy(value)}>Copy all of it<//></div>
        </div>`;
  return html`<${Dialog} title=${title} kind="wide">${body}<//>`;
}
