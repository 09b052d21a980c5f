// A quick chart of one number in a result, by another column. It draws the rows as they are, and adds nothing up.

import { Select } from "../ui/controls.js";
import { Empty } from "../ui/display.js";
import { count, number } from "../ui/format.js";
import { useFields } from "../ui/hooks.js";
import { html, useMemo } from "../ui/preact.js";
import { isNumber, shown } from "./grid.js";

const MOST_ROWS = { bar: 100, line: 10_000, points: 10_000 };
const KINDS = { bar: "Bars", line: "Line", points: "Points" };

const isTime = ({ type }) => /^(DATE|TIMESTAMP[ \w]*)$/.test(type);
const numberOf = (text) => (text === null ? NaN : Number(text));
/** Reads a date or a timestamp as psql prints it. One with no zone is taken as UTC, so that every day is as long. */
function timeOf(text) {
  const [, day, time = "00:00", hours = "+00", minutes = ":00"] = /^(\S+)(?: ([\d:.]+)([+-]\d\d)?(:\d\d)?)?$/.exec(text) ?? [];
  return Date.parse(`${day}T${time}${hours}${minutes}`);
}

const isExtreme = (size) => size >= 1e15 || (size > 0 && size < 1e-4);
/** The compact notation ends at trillions, and writes out all the zeros of a larger or a tiny number. */
const short = (value) =>
  value.toLocaleString("en", { notation: isExtreme(Math.abs(value)) ? "scientific" : "compact", maximumSignificantDigits: 4 });

export function Chart({ columns, rows }) {
  const all = columns.map((_, index) => index);
  const numbers = all.filter((index) => isNumber(columns[index]));
  const [chosen, choose] = useFields({});
  const y = chosen.y ?? numbers.at(-1);
  const x = chosen.x ?? all.find((index) => !numbers.includes(index)) ?? 0;
  const isScale = isTime(columns[x]) || isNumber(columns[x]);
  const kind = isScale ? (chosen.kind ?? (isTime(columns[x]) || rows.length > MOST_ROWS.bar ? "line" : "bar")) : "bar";
  const taken = Math.min(rows.length, MOST_ROWS[kind]);
  const read = useMemo(() => rows.slice(0, taken), [rows, taken]);
  if (!numbers.length || !taken)
    return html`<${Empty} icon="chart" title="Nothing to draw" text="A chart needs at least one row, and a column of numbers." />`;
  const place = kind === "bar" ? () => 0 : isTime(columns[x]) ? timeOf : numberOf;
  const points = read
    .map((row) => ({ label: row[x], text: row[y], x: place(row[x]), y: numberOf(row[y]) }))
    .filter((point) => kind === "bar" || (Number.isFinite(point.x) && Number.isFinite(point.y)));
  const picker = (label, field, value, indexes) =>
    html`<${Select} label=${label} value=${value} options=${indexes.map((index) => [index, columns[index].name])}
      onValue=${(index) => choose({ [field]: Number(index) })} />`;
  const title = `${columns[y].name} by ${columns[x].name}`;
  return html`<div class="row chart-choices">
      ${picker("Value", "y", y, numbers)}${picker("By", "x", x, all)}
      <${Select} label="As" value=${kind} options=${Object.entries(KINDS).slice(0, isScale ? 3 : 1)} onValue=${(kind) => choose({ kind })} />
    </div>
    ${kind === "bar" ? html`<${Bars} title=${title} points=${points} />` : points.length > 0 && html`<${Plot} title=${title} points=${points} kind=${kind} />`}
    <p class="help">
      ${taken < rows.length && `This is only the first ${number(taken)} of ${count(rows.length, "row")}. `}
      ${points.length < taken && `It leaves out ${count(taken - points.length, "row")} with a NULL or a value that cannot be drawn.`}
    </p>`;
}

/** Returns the ends of an axis, and a function from a value to its percentage of the way between them. */
function scaleOf(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return { low, high, at: (value) => (high > low ? ((value - low) / (high - low)) * 100 : 50) };
}

/** Returns a few round numbers that span an axis, from the highest down. */
function ticksOf({ low, high }) {
  const rough = (high / 4 - low / 4) || 1;
  const step = [1, 2, 5, 10].map((times) => times * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  const [top, bottom] = [Math.ceil(high / step), Math.floor(low / step)];
  return Array.from({ length: top - bottom + 1 }, (_, at) => (top - at) * step);
}

function Bars({ title, points }) {
  const { at } = scaleOf([0, ...points.map(({ y }) => y).filter(Number.isFinite)]);
  const bar = ({ label, text, y }) => html`<li>
    <span class="name">${shown(label)}</span>
    <span>${Number.isFinite(y) && html`<span class="length" style=${{ marginLeft: `${at(Math.min(y, 0))}%`, width: `${Math.abs(at(y) - at(0))}%` }} />`}</span>
    <span class="number mono">${shown(text)}</span>
  </li>`;
  return html`<ul class="bar-list" tabindex="0" aria-label=${title}>${points.map(bar)}</ul>`;
}

function Plot({ title, points, kind }) {
  const sorted = points.toSorted((one, other) => one.x - other.x);
  const ticks = ticksOf(scaleOf([0, ...sorted.map(({ y }) => y)]));
  const [across, up] = [scaleOf(sorted.map(({ x }) => x)), scaleOf(ticks)];
  const places = sorted.map(({ x, y }) => `${across.at(x).toFixed(2)} ${(100 - up.at(y)).toFixed(2)}`);
  const path = kind === "line" && places.length > 1 ? `M${places.join("L")}` : `M${places.join("h0M")}h0`;
  return html`<div class="line-plot" role="img" aria-label="${title}, from ${sorted[0].label} to ${sorted.at(-1).label}">
    <div class="ticks">${ticks.map((tick) => html`<span>${short(tick)}</span>`)}</div>
    <svg viewBox="0 0 100 100" preserveAspectRatio="none">
      <path class="rules" d=${ticks.map((tick) => `M0 ${100 - up.at(tick)}h100`).join("")} />
      <path class=${path.includes("L") ? "line" : "points"} d=${path} />
    </svg>
    <div class="ends"><span>${sorted[0].label}</span><span>${sorted.at(-1).label}</span></div>
  </div>`;
}
