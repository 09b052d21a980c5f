// One query of the worksheet: where and as whom it runs, its editor, and its results.

import { call, path } from "../api.js";
import { AccountPicker } from "../ui/account_picker.js";
import { Button, Select } from "../ui/controls.js";
import { Card, Empty, Failure } from "../ui/display.js";
import { useAction, useApp, useLoad } from "../ui/hooks.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../ui/preact.js";
import { shareName } from "./entry.js";
import { loadSchemas } from "./query.js";
import { Result, useRun } from "./result.js";
import { NameDialog, Side } from "./side.js";
import { SqlEditor } from "./sql_editor.js";

const MISSING_NAME = ["42P01", "42703"];
const MODIFIER = /Mac|iPhone|iPad/.test(navigator.platform) ? "⌘" : "Ctrl";

/**
 * Lists where a query can run. `name` is what is saved with it, `database` is what a request gives, and `shares` are
 * the user's own through which a reader can get the same data.
 */
export function targetsOf(app) {
  const { databases, owned, received, attached } = app;
  const isListed = (url) => [...owned, ...received].some((share) => share.url === url);
  const sharesOf = (name) => owned.filter((share) => share.source_db_name === name);
  const target = (group, name, words, database, shares = []) => ({ group, name, words, database, shares });
  return [
    ...databases.map(({ name }) => target("Databases", name, name, name, sharesOf(name))),
    ...owned.map((share) => target("Shares I've created", shareName(app, share), share.name, share.url, [share])),
    ...received.map((share) => target("Shared with me", shareName(app, share), `${share.name} (${share.owner})`, share.url)),
    ...attached.filter(({ source }) => !isListed(source.url) && !source.view_as).map(({ alias, source }) => target("Attached", alias, alias, source.url)),
  ];
}

export function Sheet({ sheet, title, savedAs, isShown, change, saved, onOpen }) {
  const app = useApp();
  const targets = targetsOf(app);
  const target = targets.find(({ name }) => name === sheet.database);
  const database = target?.database ?? (sheet.database || "md:");
  const share = target?.shares.find(({ name }) => name === sheet.share) ?? target?.shares[0];
  const reader = share && sheet.reader;
  const [panel, editor, results, own, theirs, saving] = [useRef(), useRef(), useRef(), useRun(), useRun(), useAction()];
  const [hasSelection, setHasSelection] = useState(false);
  const [view, setView] = useState("table");
  const schemas = useLoad(async (signal) => (sheet.database ? loadSchemas(database, signal) : []), database);
  const isRunning = Boolean(own.run?.isRunning || theirs.run?.isRunning);
  useEffect(() => void (isShown && !document.activeElement.matches("[role=tab]") && editor.current.focus()), [isShown]);

  const run = async () => {
    const ran = editor.current.toRun();
    if (isRunning || !ran.sql.trim()) return;
    editor.current.clearError();
    if (results.current?.contains(document.activeElement)) editor.current.focus(); // The old result is about to go.
    const explaining = (prefix) => (error) => {
      if (error.status === 404 && error.message.includes('"md:_share/')) {
        app.refresh();
        Object.assign(error, { message: "The share is gone, is no longer yours to read, or has a new URL.", hint: "If it is still listed, run this again." });
      }
      if (!prefix && MISSING_NAME.includes(error.sqlstate)) schemas.reload();
      return editor.current.markError(ran, error.position, prefix + error.message);
    };
    if (!reader) theirs.clear();
    else {
      const request = { database: share.url, sql: ran.sql, read_as: { kind: reader.type, name: reader.name } };
      theirs.start(request, `As ${reader.type === "role" ? "role " : ""}${reader.name}, on ${share.name}`, explaining(`As ${reader.name}: `));
    }
    await own.start({ database, sql: ran.sql }, reader ? `As you, on ${target.words}` : "Result", explaining(""));
    if (results.current?.getBoundingClientRect().top > innerHeight) results.current.scrollIntoView({ block: "nearest" });
    // Looking after every query would double the rows that a reader adds to the owner's history.
    if (/\b(create|alter|drop|import|copy)\b/i.test(ran.sql)) (schemas.reload(), app.refresh());
  };
  const cancel = () => (own.cancel(), theirs.cancel());

  const store = async (method, route, name) => {
    const stored = await call(method, route, { name, database: sheet.database, sql: sheet.sql });
    change({ savedId: stored.id, title: stored.name });
    saved.reload();
    app.say(`Saved ${stored.name}.`);
  };
  const saveAs = () => app.openDialog(NameDialog, { title: "Save the query", submit: "Save", onName: (name) => store("POST", "/saved-queries", name) });
  const save = () => (savedAs ? saving.run(() => store("PUT", path`/saved-queries/${savedAs.id}`, savedAs.name).finally(saved.reload)) : saveAs());

  // The keys work anywhere on the page, also when nothing has the focus, but not behind a dialog or the login.
  const onKeyDown = (event) => {
    if (event.defaultPrevented || !(event.ctrlKey || event.metaKey) || event.target.closest("a")) return;
    if (!panel.current.checkVisibility() || document.querySelector("dialog[open]")) return;
    const runStatement = () => editor.current.selectStatement() && run();
    const action = { Enter: event.shiftKey ? runStatement : run, s: !app.me.read_only && save, ".": cancel }[event.key];
    if (action) (event.preventDefault(), action());
  };
  useLayoutEffect(() => (addEventListener("keydown", onKeyDown), () => removeEventListener("keydown", onKeyDown)));
  const options = [
    ...(target ? [] : [[sheet.database, sheet.database ? `${sheet.database} (not listed)` : "None"]]),
    ...[...Map.groupBy(targets, ({ group }) => group)].map(([group, found]) => [group, found.map(({ name, words }) => [name, words])]),
  ];
  const result = ({ run }, fileName) =>
    run && html`<${Result} key=${run.startedAt} run=${run} fileName=${fileName} view=${view} onView=${setView} />`;
  return html`<div class="sheet stack" role="tabpanel" aria-label=${title} hidden=${!isShown} ref=${panel}>
    <${Card} aria-label="Query">
      <div class="sheet-bar">
        <${Select} label="Database" options=${options} value=${sheet.database} onValue=${(database) => change({ database })} />
        ${share && html`<${AccountPicker} label="Also run as" none="Nobody else" value=${sheet.reader ?? null} onValue=${(reader) => change({ reader })} />`}
        ${
          reader && target.shares.length > 1 &&
          html`<${Select} label="On the share" options=${target.shares.map(({ name }) => [name, name])} value=${share.name} onValue=${(share) => change({ share })} />`
        }
        <div class="row">
          ${!app.me.read_only && html`<${Button} onClick=${save} aria-busy=${saving.busy}>Save<//>`}
          ${savedAs && !app.me.read_only && html`<${Button} onClick=${saveAs}>Save as<//>`}
          <${Button} onClick=${cancel} aria-disabled=${!isRunning} title="${MODIFIER}+.">Cancel<//>
          <${Button} kind="primary" icon=${!isRunning && "run"} aria-busy=${isRunning} onClick=${run} title="${MODIFIER}+Enter">${hasSelection ? "Run selection" : "Run"}<//>
        </div>
      </div>
      <${Failure} error=${saving.error} />
      <div class="sheet-body">
        <${SqlEditor} handle=${editor} text=${sheet.sql} schemas=${(!schemas.loading && schemas.data) || []} onRun=${run}
          onText=${(sql) => change({ sql })} onSelect=${setHasSelection} />
        <${Side} schemas=${schemas} saved=${saved} onOpen=${onOpen} onInsert=${(text) => editor.current.insert(text)} />
      </div>
    <//>
    ${
      own.run
        ? html`<div class="results" ref=${results}>${result(own, title)}${result(theirs, `${title} as ${theirs.run?.request.read_as.name}`)}</div>`
        : html`<${Card}>
            <${Empty} icon="run" title="Results show here"
              text="${MODIFIER}+Enter runs the selection, or else all the text. With Shift, it runs the statement at the cursor." />
          <//>`
    }
  </div>`;
}
