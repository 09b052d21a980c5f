import { html } from "./preact.js";

const PATHS = {
  alert: "M12 4 2.500 20h19ZM12 10v4.500M12 17.500v0",
  back: "m15 6-6 6 6 6",
  chart: "M4 4v16h16M9 16v-5M14 16V7M19 16v-3",
  check: "m5 12.500 4.500 4.500L19 7.500",
  chevron: "m9 6 6 6-6 6",
  close: "M6 6l12 12M18 6 6 18",
  code: "m8 7-5 5 5 5M16 7l5 5-5 5",
  copy: "M9 9h11v11H9ZM5 15H4V4h11v1",
  database: "M4 6c0-4 16-4 16 0s-16 4-16 0v12c0 4 16 4 16 0V6M4 12c0 4 16 4 16 0",
  download: "M12 4v11M7.500 10.500 12 15l4.500-4.500M4 20h16",
  first: "m18 6-6 6 6 6M7 6v12",
  folder: "M3 6h6l2 2.500h10V19H3Z",
  inbox: "M3 13l3-8h12l3 8v6H3ZM3 13h5l1.500 3h5L16 13h5",
  key: "M11 13a4.500 4.500 0 1 0-.1.100M11 13l9-9M16.500 7.500l3 3",
  last: "m6 6 6 6-6 6M17 6v12",
  link: "M10 14a4 4 0 0 0 6 0l3-3a4 4 0 0 0-6-6l-1 1M14 10a4 4 0 0 0-6 0l-3 3a4 4 0 0 0 6 6l1-1",
  logout: "M10 4H4v16h6M15 8l4 4-4 4M19 12H9",
  menu: "M4 7h16M4 12h16M4 17h16",
  more: "M5 12h.5M11.750 12h.5M18.500 12h.5",
  plug: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0ZM12 17v4",
  plus: "M12 5v14M5 12h14",
  query: "M3 5h18v14H3ZM7 9.500 10 12l-3 2.500M12.500 15H17",
  run: "M7 4.500v15L19 12Z",
  share: "M12 15V4M8 8l4-4 4 4M5 12v8h14v-8",
  shield: "M12 3 4.500 6v6c0 4.500 3 7.500 7.500 9 4.500-1.500 7.500-4.500 7.500-9V6Z",
  table: "M4 5h16v14H4ZM4 10h16M10 10v9",
  theme: "M20 14.500A8.500 8.500 0 1 1 9.500 4 7 7 0 0 0 20 14.500Z",
  upload: "M12 16V5M7.500 9.500 12 5l4.500 4.500M4 20h16",
  user: "M12 12a4 4 0 1 0-.1 0M4.500 20.500c1-6.500 14-6.500 15 0",
  view: "M2.500 12C7 4 17 4 21.500 12 17 20 7 20 2.500 12ZM12 14.500a2.500 2.500 0 1 0-.1 0",
};

export const Icon = ({ name }) =>
  html`<svg class="icon icon-${name}" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;
