import { ActAsDialog } from "./acting.js";
import { call, forgetLogin } from "./api.js";
import { AttachDialog } from "./dialogs/attach.js";
import { databaseMenu, ownedShareMenu, receivedShareMenu, detach } from "./dialogs/menus.js";
import { PasswordDialog } from "./dialogs/password.js";
import { UploadDialog } from "./dialogs/upload.js";
import { go, link, mayLeave } from "./router.js";
import { MirrorMarker } from "./sources/status.js";
import { IconButton } from "./ui/controls.js";
import { Badge } from "./ui/display.js";
import { useApp } from "./ui/hooks.js";
import { Icon } from "./ui/icons.js";
import { Menu } from "./ui/overlays.js";
import { html, useLayoutEffect, useState } from "./ui/preact.js";
import { switchTheme } from "./ui/theme.js";

export function Sidebar({ route }) {
  const app = useApp();
  const { me, databases, owned, received, attached } = app;
  const [isOpen, setIsOpen] = useState(false);
  useLayoutEffect(() => setIsOpen(false), [link(...route)]);
  const closeOnLink = (event) => event.target.closest("a") && setIsOpen(false);
  const entry = (icon, words, parts, menu, marker) => html`<li key=${link(...parts)}>
    <a href=${link(...parts)} title=${words} aria-current=${parts.every((part, at) => part === route[at]) ? "page" : null}>
      <${Icon} name=${icon} /><span class="name">${words}</span>${marker}
    </a>
    ${menu && html`<${Menu} label="Actions for ${icon === "database" ? "database" : "share"} ${words}" items=${menu} />`}
  </li>`;
  const logOut = async () => {
    if (!mayLeave()) return;
    try {
      await call("DELETE", "/session");
    } catch (error) {
      if (error.status !== 401) return app.say(`You are still logged in. ${error.message}`, "bad");
    }
    forgetLogin();
    go();
    location.reload();
  };
  // The sidebar, unlike a page, shows before the lists have come, and these dialogs check names against them.
  const opener = (icon, label, Dialog) =>
    html`<${IconButton} icon=${icon} label=${label} disabled=${!databases} onClick=${() => app.openDialog(Dialog)} />`;
  const add = html`<div class="row wrap">
    <a class="icon-button" href=${link("sources", "connect")} aria-label="Connect a source" title="Connect a source"><${Icon} name="plug" /></a>
    ${opener("plus", "Upload data", UploadDialog)}
  </div>`;
  const freshness = (name) => app.mirrorOf(name) && html`<${MirrorMarker} mirror=${app.mirrorOf(name)} />`;
  const attach = opener("link", "Attach a share by its URL", AttachDialog);
  const filtered = html`<${Badge} tone="accent">Filtered<//>`;
  const connecting = app.sources.data?.find((mirror) => mirror.state === "creating");
  const isOwner = (me.roles.includes("builder") && !me.only_reads) || owned?.length > 0;
  const token = me.only_reads ? "Token with attributes" : me.read_only && "Read-only token";
  const accountMenu = [
    me.may_act && ["Act as…", () => app.openDialog(ActAsDialog)],
    app.canSetPassword && ["Change password", () => app.openDialog(PasswordDialog)],
    ["Log out", logOut],
  ];
  return html`<nav class="sidebar ${isOpen ? "open" : ""}" aria-label="Main" onClick=${closeOnLink}>
    <div class="masthead">
      <a class="brand" href=${link()}><img src="/static/logo.svg" alt="" />duckshare</a>
      <${IconButton} icon=${isOpen ? "close" : "menu"} label="Menu" aria-expanded=${isOpen} onClick=${() => setIsOpen(!isOpen)} />
    </div>
    <ul>${entry("query", "Worksheet", ["worksheet"])}</ul>
    <div class="sections">
      ${
        isOwner &&
        html`<${Section} title="Databases" action=${app.canBuild && add} none="No databases yet"
          entries=${databases?.map(({ name }) => entry("database", name, ["databases", name], databaseMenu(app, name), freshness(name)))} />
        <${Section} title="Shares I've created" none="No shares yet"
          entries=${owned?.map((share) => entry("share", share.name, ["shares", share.name], ownedShareMenu(app, share), share.filtered && filtered))} />`
      }
      <${Section} title="Shared with me" action=${attach} none="Nothing yet"
        entries=${received?.map((share) =>
          entry(
            "inbox",
            share.name,
            ["received", share.owner, share.name],
            receivedShareMenu(app, share),
            html`<span class="help">${share.owner}</span>`,
          ),
        )} />
      ${
        attached.length > 0 &&
        html`<${Section} title="Attached"
        entries=${attached.map(({ alias }) => entry("database", alias, ["attached", alias], [["Detach", () => detach(app, alias)]]))} />`
      }
    </div>
    <ul>
      ${app.isAdmin && [entry("user", "Users", ["users"]), entry("shield", "Roles", ["roles"]), entry("view", "Identity grants", ["identity-grants"])]}
      ${isOwner && entry("plug", "Sources", ["sources"], null, connecting && html`<${MirrorMarker} mirror=${connecting} />`)}
      ${(isOwner || me.is_auditor) && entry("check", "Audit", ["audit"])}
      ${!me.only_reads && entry("key", "Tokens", ["tokens"])}
      <li><a href="/api/v1/docs" target="_blank"><${Icon} name="code" /><span class="name">API reference</span></a></li>
    </ul>
    <div class="account">
      <span class="avatar" aria-hidden="true">${[...me.user_name][0]}</span>
      <span class="name"><strong>${me.user_name}</strong><span class="help">${me.acting_for ? `Logged in as ${me.login_name}` : token || me.email}</span></span>
      <${IconButton} icon="theme" label="Switch between light and dark" onClick=${switchTheme} />
      <${Menu} label="Account" items=${accountMenu} />
    </div>
  </nav>`;
}

const Section = ({ title, action, entries, none }) =>
  html`<section aria-label=${title}>
    <header><h2>${title}</h2>${action}</header>
    ${entries && (entries.length ? html`<ul>${entries}</ul>` : html`<p class="help">${none}</p>`)}
  </section>`;
