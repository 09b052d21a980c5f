// The worksheet: the queries that are open in this browser tab. Their text is kept until it closes or the login changes.

import { get, whoIs } from "../api.js";
import { link } from "../router.js";
import { Button, Tabs } from "../ui/controls.js";
import { Note, PageHead } from "../ui/display.js";
import { useApp, useLoad } from "../ui/hooks.js";
import { Confirm } from "../ui/overlays.js";
import { html, useLayoutEffect, useRef, useState } from "../ui/preact.js";
import { tablePath } from "./dialect.js";
import { Sheet, targetsOf } from "./sheet.js";

const firstRows = (schema, table) => `SELECT *\nFROM ${tablePath(schema, table)}\nLIMIT 100`;

/** Shows a new sheet. It takes the place of the shown one if nothing was typed there. */
function opening({ sheets, shown }, fields, keepsBlank) {
  const kept = sheets.filter((sheet) => keepsBlank || sheet.id !== shown || sheet.sql || sheet.savedId);
  const id = Math.max(0, ...sheets.map((sheet) => sheet.id)) + 1;
  const title = Array.from({ length: kept.length + 1 }, (_, at) => `Query ${at + 1}`).find((each) => !kept.some((sheet) => sheet.title === each));
  return { sheets: [...kept, { id, title, sql: "", ...fields }], shown: id };
}

/** A link can name a database, and a table in it. That opens a sheet, and runs nothing. */
export function WorksheetPage({ linked: [database, schema, table] }) {
  const app = useApp();
  const key = `worksheet:${whoIs(app.me)}`;
  const [state, setState] = useState(
    () => JSON.parse(sessionStorage.getItem(key)) ?? opening({ sheets: [] }, { database: targetsOf(app)[0]?.name ?? "" }),
  );
  const [isKept, setIsKept] = useState(true);
  const saved = useLoad((signal) => (app.me.only_reads ? [] : get("/saved-queries", signal)));
  useLayoutEffect(() => {
    try {
      sessionStorage.setItem(key, JSON.stringify(state));
      setIsKept(true);
    } catch {
      setIsKept(false);
    }
  }, [state]);
  useLayoutEffect(() => {
    if (!database) return;
    setState((before) => opening(before, { database, sql: table ? firstRows(schema, table) : "" }));
    location.replace(link("worksheet"));
  }, [database, schema, table]);

  const { sheets, shown } = state;
  const current = sheets.find(({ id }) => id === shown);
  // A sheet is drawn once it has been shown, and then stays, with its results and its history of edits.
  const drawn = useRef(new Set()).current.add(shown);
  const savedAs = (sheet) => saved.data?.find(({ id }) => id === sheet.savedId);
  const titleOf = (sheet) => savedAs(sheet)?.name ?? sheet.title;
  const isUnsaved = (sheet) => (savedAs(sheet) ? ["sql", "database"].some((part) => savedAs(sheet)[part] !== sheet[part]) : sheet.sql.trim() !== "");
  const changing = (id) => (changes) =>
    setState((before) => ({ ...before, sheets: before.sheets.map((sheet) => (sheet.id === id ? { ...sheet, ...changes } : sheet)) }));
  const openSaved = ({ id, name, database, sql }) => {
    const open = sheets.find((sheet) => sheet.savedId === id && !isUnsaved(sheet));
    setState(open ? { sheets, shown: open.id } : opening(state, { savedId: id, title: name, database, sql }));
  };
  const close = () => {
    const others = sheets.filter((sheet) => sheet !== current);
    const next = others[Math.max(0, sheets.indexOf(current) - 1)];
    setState(next ? { sheets: others, shown: next.id } : opening({ sheets: [{ id: shown }], shown }, { database: current.database }));
  };
  const askToClose = () =>
    app.openDialog(Confirm, { title: `Close ${titleOf(current)}?`, text: "What you have not saved of it is lost.", submit: "Close query", onSubmit: close });
  const tabOf = (sheet) =>
    html`<span class="name">${titleOf(sheet)}</span>${isUnsaved(sheet) && html`<span class="unsaved" role="img" aria-label="(not saved)" title="Not saved" />`}`;
  return html`<div class="page wide worksheet">
    <${PageHead} title="Worksheet">
      <${Button} onClick=${isUnsaved(current) ? askToClose : close}>Close query<//>
      <${Button} icon="plus" onClick=${() => setState(opening(state, { database: current.database }, true))}>New query<//>
    <//>
    <${Tabs} label="Open queries" tabs=${Object.fromEntries(sheets.map((sheet) => [sheet.id, tabOf(sheet)]))} value=${String(shown)}
      onValue=${(id) => setState({ sheets, shown: Number(id) })} />
    ${!isKept && html`<${Note} tone="warn" role="alert"><p>The browser has no room for this much text. Your latest edits are lost if you leave this page.</p><//>`}
    ${sheets
      .filter(({ id }) => drawn.has(id))
      .map(
        (sheet) => html`<${Sheet} key=${sheet.id} sheet=${sheet} title=${titleOf(sheet)} savedAs=${savedAs(sheet)} isShown=${sheet === current}
          change=${changing(sheet.id)} saved=${saved} onOpen=${openSaved} />`,
      )}
  </div>`;
}
