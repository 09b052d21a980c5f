// What can be done to a database or a share, wherever it is shown.

import { call, get, path } from "../api.js";
import { go, link } from "../router.js";
import { Loaded } from "../ui/display.js";
import { useApp, useLoad } from "../ui/hooks.js";
import { Confirm, FormDialog } from "../ui/overlays.js";
import { html } from "../ui/preact.js";
import { shareName } from "../worksheet/entry.js";
import { AttachDialog } from "./attach.js";
import { UploadDialog } from "./upload.js";

const visit = (...parts) => (location.hash = link(...parts));

export const databaseMenu = (app, name) => [
  ["Query", () => visit("worksheet", name)],
  app.canBuild && ["Share", () => visit("databases", name, "share")],
  app.canBuild && ["Upload data", () => app.openDialog(UploadDialog, { database: name })],
  app.canBuild && ["Drop", () => app.openDialog(DropDatabaseDialog, { name }), "danger"],
];

export const receivedShareMenu = (app, share) => [
  ["Query", () => visit("worksheet", shareName(app, share))],
  ["Attach", () => app.openDialog(AttachDialog, { share })],
  ["Copy share link", () => app.copy(share.url)],
];

export const ownedShareMenu = (app, share) => [
  app.canBuild && ["Alter", () => visit("shares", share.name, "alter")],
  ...receivedShareMenu(app, share),
  app.canBuild && ["Drop", () => dropShare(app, share), "danger"],
];

export function detach(app, alias) {
  app.setAttached(app.attached.filter((each) => each.alias !== alias));
  leave("attached", alias);
}

function dropShare(app, share) {
  app.openDialog(Confirm, {
    title: `Drop the share ${share.name}?`,
    text: "Its readers lose it at once, and its URL, grants, rules and secure views are gone for good. The database stays.",
    submit: "Drop share",
    onSubmit: async () => {
      app.report(`Dropped ${share.name}.`, await call("DELETE", path`/shares/${share.name}`));
      app.refresh();
      leave("shares", share.name);
    },
  });
}

/** The request names the shares that the dialog did, so the server refuses it if there is another by then. */
function DropDatabaseDialog({ name }) {
  const app = useApp();
  const listed = useLoad((signal) => get("/shares", signal));
  const shares = listed.data?.owned_shares.filter((share) => share.source_db_name === name).map((share) => share.name);
  const drop = async () => {
    const query = new URLSearchParams(shares.map((share) => ["share", share]));
    try {
      app.report(`Dropped ${name}.`, await call("DELETE", `${path`/databases/${name}`}?${query}`));
    } catch (error) {
      listed.reload();
      throw error;
    }
    app.refresh();
    leave("databases", name);
  };
  const text = () =>
    html`<p>All its data is deleted for good.${shares.length > 0 && ` Its shares go with it: ${shares.join(", ")}.`}</p>`;
  return html`<${FormDialog} kind="danger" title="Drop the database ${name}?" submit="Drop database" onSubmit=${drop} disabled=${listed.loading || !shares}>
    <${Loaded} from=${listed}>${text}<//>
  <//>`;
}

function leave(...parts) {
  if (`${location.hash}/`.startsWith(`${link(...parts)}/`)) go();
}
