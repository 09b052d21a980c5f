// The ways into the worksheet. Its code, with the editor's, is fetched only when it is opened.

import { link } from "../router.js";
import { Loaded } from "../ui/display.js";
import { useApp, useLoad } from "../ui/hooks.js";
import { Icon } from "../ui/icons.js";
import { html } from "../ui/preact.js";

export function Worksheet(props) {
  const failed = () => Promise.reject(new Error("The worksheet could not be loaded."));
  // A browser remembers that a module failed, so only a reload tries again.
  const module = { ...useLoad(() => import("./page.js").catch(failed)), reload: () => location.reload() };
  return html`<${Loaded} from=${module}>${({ WorksheetPage }) => html`<${WorksheetPage} ...${props} />`}<//>`;
}

/** Returns the name under which the worksheet knows a share. Unlike its URL, that is no secret, and is never rotated. */
export const shareName = (app, share) => `${share.owner ?? app.me.user_name}.${share.name}`;

/** `source` is as the explorer takes it, and `table` is a schema's name and a table's. */
export function QueryLink({ source, table }) {
  const app = useApp();
  const share = [...app.owned, ...app.received].find(({ url }) => url === source.url);
  const name = source.database ?? (share ? shareName(app, share) : app.attached.find((each) => each.source.url === source.url)?.alias);
  return (
    name &&
    html`<a class="button ${table ? "small" : ""}" href=${link("worksheet", name, ...(table ?? []))}>
      <${Icon} name="query" />${table ? "Query this table" : "Query"}
    </a>`
  );
}
