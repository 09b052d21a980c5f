export const number = (value) => value.toLocaleString("en");

export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

/** Joins the first few names, and counts the rest. */
export const listed = (names, most = 8) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");

export const moment = (text) => new Date(text).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });

/** Gives hours east of Greenwich if the browser has no name for its zone, or only one like `+05:30`, which SQL takes as west. */
export function ownTimeZone() {
  const name = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "";
  return /^(?!Etc\/Unknown)[A-Z]/.test(name) ? name : String(-new Date().getTimezoneOffset() / 60);
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 4);
  return `${number(+(size / 1000 ** power).toFixed(1))} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

/** Folds a name's case, as DuckDB does to compare it. */
export const fold = (name) => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

const UNIT_SECONDS = { day: 86_400, hour: 3600, minute: 60, second: 1 };

/** Counts the largest unit that fits, and rounds down. If `isExact`, it takes the largest that leaves nothing over. */
export function duration(seconds, isExact) {
  const [unit, size] = Object.entries(UNIT_SECONDS).find(([, size]) => (isExact ? seconds % size === 0 : seconds >= size));
  return count(Math.floor(seconds / size), unit);
}
