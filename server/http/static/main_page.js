// The frame around every page, and what the pages share.

import { ActingBanner } from "./acting.js";
import { get, whoIs } from "./api.js";
import { AuditPage } from "./audit/page.js";
import { EditorPage } from "./editor/page.js";
import { AttachedPage, DatabasePage, ReceivedPage } from "./pages/explorer.js";
import { HomePage } from "./pages/home.js";
import { IdentityGrantsPage } from "./pages/identity_grants.js";
import { RolesPage } from "./pages/roles.js";
import { SharePage } from "./pages/share.js";
import { TokensPage } from "./pages/tokens.js";
import { UserPage } from "./pages/user.js";
import { UsersPage } from "./pages/users.js";
import { link, useRoute } from "./router.js";
import { Sidebar } from "./sidebar.js";
import { SourceFormPage } from "./sources/form.js";
import { SourcesPage } from "./sources/page.js";
import { useSources } from "./sources/watch.js";
import { copy } from "./ui/clipboard.js";
import { IconButton } from "./ui/controls.js";
import { Badge, Empty, Loaded, Note, PageHead } from "./ui/display.js";
import { sentence } from "./ui/format.js";
import { AppContext, useLoad } from "./ui/hooks.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "./ui/preact.js";
import { Worksheet } from "./worksheet/entry.js";

const TOAST_MILLISECONDS = 4000;

export function MainPage({ me, hidden }) {
  const [route, main] = [useRoute(), useRef()];
  const [dialog, setDialog] = useState(null);
  const [toasts, setToasts] = useState([]);
  const [upload, setUpload] = useState(null);
  const [attached, setAttached] = useStored(`attached:${whoIs(me)}`, []);
  // A change of tab, or a new link to the worksheet, stays on the same page, which keeps its focus and its state.
  const naming = { worksheet: 1, shares: route[2] === "alter" ? 3 : 2, audit: route.length > 3 ? 5 : 2 }[route[0]];
  const page = JSON.stringify(route.slice(0, naming));
  const holdings = useLoad((signal) => loadHoldings(me, signal), [page, me.csrf_token, me.roles]);
  const mirrors = useSources(me, page, hidden);
  // A refresh that fails must not take the page away, since it may hold edits.
  const known = useRef();
  known.current = holdings.data ?? known.current;
  const dismiss = (toast) => setToasts((all) => all.filter((other) => other !== toast));
  const say = (text, tone = "good") => {
    const [, code, words] = /^(?:([a-z]+(?:_[a-z]+)+): )?(.*)$/s.exec(text);
    const toast = { text: /^\S+\.\S/.test(words) ? words : sentence(words), code, tone };
    setToasts((all) => [...all.filter((other) => other.tone !== "good"), toast]);
    if (tone === "good") setTimeout(() => dismiss(toast), TOAST_MILLISECONDS);
  };
  const refresh = () => (holdings.reload(), mirrors.sources.reload());
  const app = {
    ...{ me, attached, setAttached, say, upload },
    ...known.current,
    ...mirrors,
    canBuild: me.roles.includes("builder") && !me.read_only,
    isAdmin: me.roles.includes("admin") && !me.only_reads,
    canManage: me.roles.includes("admin") && !me.read_only,
    canSetPassword: !me.read_only && !me.expires_at && !me.is_linked && !me.acting_for,
    refresh,
    noteUpload: (done) => (refresh(), setUpload({ ...done, at: Date.now() })),
    openDialog: (Component, props) => setDialog(html`<${Component} ...${props} />`),
    closeDialog: () => setDialog(null),
    copy: (text) =>
      copy(text).then(
        () => say("Copied."),
        () => say("The browser refused to copy.", "bad"),
      ),
    /** Says that a change was made, and passes on the server's notices. */
    report: (text, done) => (say(text), done.notices.forEach((notice) => say(notice, "warn"))),
  };
  useLayoutEffect(() => void (main.current.scrollTo(0, 0), setDialog(null)), [page]);
  useEffect(() => {
    if (hidden) return;
    addEventListener("focus", refresh);
    return () => removeEventListener("focus", refresh);
  }, [hidden]);
  useEffect(() => void (hidden && setDialog(null)), [hidden]);
  // While the page waits behind the login, the browser takes the focus from it. The SQL editor is in a shadow root.
  const focused = useRef();
  const noteFocus = (event) => (focused.current = event.composedPath()[0]);
  useLayoutEffect(() => void (hidden || focused.current?.focus()), [hidden]);
  useEffect(() => {
    if (known.current && holdings.error && holdings.error.status !== 401)
      say(`The lists of databases and shares may be out of date. ${sentence(holdings.error.message)}`, "warn");
  }, [holdings.error]);
  const alterLink = (toast) => {
    const share = toast.code && app.owned?.find(({ name }) => toast.text.includes(`share "${name}"`));
    return (
      share &&
      html`<a href=${link("shares", share.name, "alter")} onClick=${() => dismiss(toast)}>Alter ${share.name}</a>`
    );
  };
  const otherwise = () => (holdings.loading ? null : html`<${NotFound} />`);
  const shown = (known.current && pageFor(route, app)) ?? html`<${Loaded} from=${holdings}>${otherwise}<//>`;
  return html`<${AppContext.Provider} value=${app}>
    <div class="frame" hidden=${hidden} onfocusin=${noteFocus}>
      ${me.acting_for && html`<${ActingBanner} />`}
      <div class="main-page">
        <button type="button" class="skip button" onClick=${() => main.current.focus()}>Skip to the page</button>
        <${Sidebar} route=${route} />
        <main ref=${main} tabindex="-1"><${Page} key=${page}>${shown}<//></main>
      </div>
    </div>
    ${dialog}
    <div class="toasts" role="status">
      ${toasts.map(
        (toast) => html`<${Note} tone=${toast.tone}>
          <p>${toast.text} ${toast.code && html`<${Badge}>${toast.code}<//>`} ${alterLink(toast)}</p>
          <${IconButton} icon="close" label="Dismiss" onClick=${() => dismiss(toast)} />
        <//>`,
      )}
    </div>
  <//>`;
}

async function loadHoldings(me, signal) {
  const [databases, shares] = await Promise.all([me.only_reads ? [] : get("/databases", signal), get("/shares", signal)]);
  return { databases, owned: shares.owned_shares, received: shares.shared_with_me };
}

function pageFor([section, name, part, ...rest], app) {
  const pages = {
    undefined: () => html`<${HomePage} />`,
    worksheet: () => html`<${Worksheet} linked=${[name, part, ...rest]} />`,
    tokens: () => (app.me.only_reads ? null : html`<${TokensPage} />`),
    users: () => (app.isAdmin ? html`<${name ? UserPage : UsersPage} name=${name} />` : null),
    audit: () => (app.me.only_reads ? null : html`<${AuditPage} route=${[name, part, ...rest]} />`),
    roles: () => (app.isAdmin ? html`<${RolesPage} />` : null),
    "identity-grants": () => (app.isAdmin ? html`<${IdentityGrantsPage} />` : null),
    sources: () => {
      if (name === "connect") return app.canBuild ? html`<${SourceFormPage} />` : null;
      return app.me.only_reads ? null : html`<${SourcesPage} />`;
    },
    databases: () => {
      if (!app.databases.some((database) => database.name === name)) return null;
      if (part === "share" && !app.me.read_only) return html`<${EditorPage} database=${name} />`;
      if (part === "source" && app.canBuild && app.mirrorOf(name)) return html`<${SourceFormPage} mirror=${app.mirrorOf(name)} />`;
      return html`<${DatabasePage} name=${name} />`;
    },
    shares: () => {
      const share = app.owned.find((each) => each.name === name);
      if (part === "alter" && !app.me.read_only)
        return share && html`<${EditorPage} database=${share.source_db_name} name=${name} />`;
      return share && html`<${SharePage} share=${share} tab=${part ?? "overview"} />`;
    },
    received: () => {
      const share = app.received.find((each) => each.owner === name && each.name === part);
      return share && html`<${ReceivedPage} share=${share} />`;
    },
    attached: () => {
      const attachment = app.attached.find((each) => each.alias === name);
      return attachment && html`<${AttachedPage} attachment=${attachment} />`;
    },
  };
  return Object.hasOwn(pages, section) ? pages[section]() : null;
}

/** Its key gives each page a state of its own. */
const Page = ({ children }) => children;

const NotFound = () =>
  html`<div class="page">
    <${PageHead} title="Not found" />
    <${Empty} icon="alert" title="There is nothing here" text="It may have been dropped, or may not be yours to see.">
      <a class="button" href=${link()}>Go to the start</a>
    <//>
  </div>`;

/** Keeps a value for as long as the tab is open, just as ATTACH lasts for a connection. */
function useStored(key, initial) {
  const [value, setValue] = useState(() => JSON.parse(sessionStorage.getItem(key)) ?? initial);
  return [value, (next) => (sessionStorage.setItem(key, JSON.stringify(next)), setValue(next))];
}
