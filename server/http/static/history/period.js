// The period that a page of history shows. Days are those of the browser's time zone.

export const PERIODS = [
  ["1", "Last 24 hours"],
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
  ["90", "Last 90 days"],
  ["all", "All time"],
  ["days", "Chosen days"],
];
const HOUR_MILLISECONDS = 3_600_000;

/** Gives today as a date field has it. */
export const today = () => new Date().toLocaleDateString("sv");

/** A date field passes through the years 2, 20 and 202 while 2026 is typed. */
export const isDay = (text) => /^(19[7-9]|2\d\d)\d-\d\d-\d\d$/.test(text ?? "") && !Number.isNaN(Date.parse(text));

/** Counts on the calendar, since a day can have 23 or 25 hours. */
export function startOfDay(day, daysLater = 0) {
  const [year, month, date] = day.split("-").map(Number);
  return new Date(year, month - 1, date + daysLater).toISOString();
}

/** Gives `start` and `end` for the API. Each is where a bar of the chart begins, so that chart and rows agree. */
export function timesOf({ period, from, to }) {
  if (period === "all") return {};
  if (period === "days") return { start: isDay(from) && startOfDay(from), end: isDay(to) && startOfDay(to, 1) };
  if (period !== "1") return { start: startOfDay(today(), 1 - Number(period)) };
  const now = new Date();
  const sinceHour = (now.getMinutes() * 60 + now.getSeconds()) * 1000 + now.getMilliseconds();
  return { start: new Date(now - sinceHour - 23 * HOUR_MILLISECONDS).toISOString() };
}
