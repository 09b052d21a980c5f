// What can be done to a database or a share, wherever it is shown.

import { call, path } from "../api.js";
import { go, link } from "../router.js";
import { Confirm } from "../ui/overlays.js";
import { AttachDialog } from "./attach.js";
import { UploadDialog } from "./upload.js";

const visit = (...parts) => (location.hash = link(...parts));

export const databaseMenu = (app, name) => [
  ["Share", () => visit("databases", name, "share")],
  ["Upload data", () => app.openDialog(UploadDialog, { database: name })],
  ["Drop", () => dropDatabase(app, name), "danger"],
];

export const receivedShareMenu = (app, share) => [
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
    text: "Its readers lose it at once, and its URL, grants and secure views are gone for good. The database stays.",
    submit: "Drop share",
    onSubmit: async () => {
      app.report(`Dropped ${share.name}.`, await call("DELETE", path`/shares/${share.name}`));
      app.refresh();
      leave("shares", share.name);
    },
  });
}

function dropDatabase(app, name) {
  const shares = app.owned.filter((share) => share.source_db_name === name).map((share) => share.name);
  app.openDialog(Confirm, {
    title: `Drop the database ${name}?`,
    text: `All its data is deleted for good.${shares.length ? ` Its shares go with it: ${shares.join(", ")}.` : ""}`,
    submit: "Drop database",
    onSubmit: async () => {
      app.report(`Dropped ${name}.`, await call("DELETE", path`/databases/${name}?cascade=${shares.length > 0}`));
      app.refresh();
      leave("databases", name);
    },
  });
}

function leave(...parts) {
  if (`${location.hash}/`.startsWith(`${link(...parts)}/`)) go();
}
