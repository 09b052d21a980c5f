// The Create share and Alter share pages.

import { call, get, path } from "../api.js";
import { go, link, useLeaveGuard } from "../router.js";
import { Button, Checkbox, Choices, TextField } from "../ui/controls.js";
import { Card, Code, Failure, Findings, Loaded, Note, PageHead } from "../ui/display.js";
import { count, fold } from "../ui/format.js";
import { useAction, useApp, useFields, useLoad } from "../ui/hooks.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../ui/preact.js";
import { editOf, newDraft, tableStates } from "./draft.js";
import { ACCESS, UPDATE, VISIBILITY } from "./options.js";
import { Selection } from "./selection.js";
import { TablePanel } from "./table_panel.js";

const EXTENTS = {
  all: ["Entire database", "Every table and view, now and later."],
  custom: ["Custom", "Choose tables, filter rows, and hide or mask columns."],
};
const REVIEW_DELAY_MILLISECONDS = 500;

/** With no `name`, it creates a share. */
export function EditorPage({ database, name }) {
  const source = useLoad(async (signal) => {
    const [schemas, saved] = await Promise.all([
      call("POST", "/explorer/schemas", { database }, signal),
      name && get(path`/shares/${name}`, signal),
    ]);
    const patterns = saved?.include_pattern ?? [];
    const { matches } = await call("POST", path`/databases/${database}/patterns`, { patterns }, signal);
    return { schemas, saved, matches };
  });
  const editor = (data) =>
    html`<${Editor} key=${data.saved?.version} database=${database} onReload=${source.reload} ...${data} />`;
  return source.data ? editor(source.data) : html`<div class="page"><${Loaded} from=${source} /></div>`;
}

function Editor({ database, schemas, saved, matches, onReload }) {
  const [app, saving, reviewCard] = [useApp(), useAction(), useRef()];
  const isTaken = (name) => !saved && app.owned.some((share) => fold(share.name) === fold(name));
  const [draft, change] = useFields(() => newDraft(saved?.name ?? (isTaken(database) ? "" : database), saved, matches));
  const [{ openKey, opener }, setPanel] = useState({});
  const [viewAs, setViewAs] = useState(null);
  const states = useMemo(() => tableStates(draft, schemas), [draft, schemas]);
  const edit = editOf(draft, states, database, saved?.version ?? null);
  const [name, written] = [saved?.name ?? draft.name.trim(), JSON.stringify([draft.name, edit])];
  useLeaveGuard(useRef(written).current !== written);
  // An answer, or a refusal, holds for one draft under one login.
  const subject = written + app.me.csrf_token;
  const review = useLoad(
    (signal) => name && call("POST", path`/shares/${name}/review`, edit, signal),
    subject,
    REVIEW_DELAY_MILLISECONDS,
  );
  const sent = useRef();
  const save = () =>
    saving.run(async () => {
      sent.current = subject;
      await call("PUT", path`/shares/${name}`, edit);
      app.say(saved ? "Saved. Readers get the change from their next statement." : `Created ${name}.`);
      go("shares", name);
    });
  useLayoutEffect(() => void (saving.error && (review.reload(), showReview())), [saving.error]);
  const showReview = () => (reviewCard.current.scrollIntoView({ block: "start" }), reviewCard.current.focus());
  const open = draft.isCustom && states.get(openKey);
  const option = (key) => ({ value: draft[key], onValue: (value) => change({ [key]: value }) });
  const isUnrestricted = draft.access === "UNRESTRICTED";
  const error = review.loading ? null : (review.error ?? (sent.current === subject ? saving.error : null));
  const inSql = [...draft.saved].filter(([key, view]) =>
    states.has(key) ? states.get(key).isCustomSql && !draft.isCustom : !view.settings,
  );
  return html`<div class="editor ${open ? "with-panel" : ""}">
    <div class="page" inert=${saving.busy}>
      <${PageHead} above=${saved ? `${saved.name}, a share of ${database}` : `From ${database}`} title=${saved ? "Alter share" : "Create share"} />
      ${
        !saved &&
        html`<${Card}>
        <${TextField} label="Share name" required help="Readers give it as the database's name."
          error=${isTaken(name) && "You have a share of this name already."} ...${option("name")} />
      <//>`
      }
      <${Card}>
        <${Choices} legend="What to share" options=${EXTENTS} value=${draft.isCustom ? "custom" : "all"}
          onValue=${(extent) => change({ isCustom: extent === "custom" })} />
        ${
          draft.isCustom &&
          html`<${Checkbox} role="switch" label="Filter schemas, tables, and views" checked=${draft.isFiltering}
            help=${draft.isFiltering ? "Only what you select is shared." : "Every table and view is shared, now and later."}
            onValue=${(isFiltering) => change({ isFiltering })} />
          <${Selection} ...${{ database, schemas, draft, states, change, openKey }} onConfigure=${setPanel} />`
        }
        ${
          saved?.update === "MANUAL" &&
          draft.update === "MANUAL" &&
          html`<${Note}><p>Tables and previews here are the database's as it is now. Readers keep the snapshot's until you publish again.</p><//>`
        }
        ${
          inSql.length > 0 &&
          html`<${Note}><p>Also in this share, and left as written in SQL: ${inSql.map(([, view]) => `${view.schema_name}.${view.table_name}`).join(", ")}.</p><//>`
        }
      <//>
      <${Card}>
        <${Choices} legend="Access" options=${ACCESS} ...${option("access")} />
        <${Choices} legend="Visibility" options=${VISIBILITY} disabled=${isUnrestricted} ...${option("visibility")}
          value=${isUnrestricted ? "HIDDEN" : draft.visibility} />
        <${Choices} legend="Update" options=${UPDATE} ...${option("update")} />
      <//>
      <div ref=${reviewCard} tabindex="-1">
        <${Card} title="Review" aria-busy=${review.loading}>
          ${!name && html`<p class="help">Give the share a name to see its SQL.</p>`}
          <${Failure} error=${error} onRetry=${error?.status === 400 ? null : review.reload}>
            ${saved && error?.sqlstate === "40001" && html`<${Button} kind="small" onClick=${onReload}>Discard my edits and reload<//>`}
          <//>
          ${
            edit.drop.length > 0 &&
            html`<${Note} tone="warn"><p>Saving removes the secure view of ${edit.drop.map((each) => `${each.schema_name}.${each.table_name}`).join(", ")}.</p><//>`
          }
          ${review.data && html`<${Findings} findings=${review.data.findings} /><${Code} label="the SQL that will run" text=${review.data.sql} />`}
        <//>
      </div>
    </div>
    ${
      open &&
      html`<${TablePanel} key=${openKey} state=${open} inert=${saving.busy} ...${{ database, draft, change, viewAs, opener }} onViewAs=${setViewAs} onDone=${() => setPanel({})} />`
    }
    <footer class="save-bar">
      <button type="button" class="plain verdict ${toneOf(review)}" onClick=${showReview}>${verdictOf(name, review)}</button>
      <a class="button" href=${saved ? link("shares", saved.name) : link("databases", database)}>Cancel</a>
      <${Button} kind="primary" onClick=${save} disabled=${review.loading || !review.data} aria-busy=${saving.busy}>${saved ? "Save changes" : "Create share"}<//>
    </footer>
  </div>`;
}

const toneOf = (review) => (review.loading ? "" : review.error ? "bad" : review.data?.findings?.length ? "warn" : "");

function verdictOf(name, review) {
  if (!name) return "The share needs a name";
  if (review.loading) return "Checking…";
  if (review.error) return `Cannot be saved: ${review.error.message}`;
  const { length } = review.data.findings;
  return length ? `Review ${count(length, "warning")} and the SQL` : "No warnings. Review the SQL";
}
