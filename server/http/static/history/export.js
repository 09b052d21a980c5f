import { send } from "../api.js";
import { Button } from "../ui/controls.js";
import { Failure } from "../ui/display.js";
import { saveReply } from "../ui/download.js";
import { useAction } from "../ui/hooks.js";
import { html, useEffect, useRef } from "../ui/preact.js";
import { historyRoute } from "./paging.js";

/** Saves all the statements that pass the filter. While it does, the same button cancels, and so does leaving the page. */
export function Export({ shareId, filter }) {
  const [action, running] = [useAction(), useRef()];
  const cancel = () => running.current?.abort();
  useEffect(() => cancel, []);
  const start = () =>
    action.run(async () => {
      const { signal } = (running.current = new AbortController());
      const response = await send("GET", historyRoute(shareId, "accesses.csv", filter), undefined, { signal, accept: "text/csv" });
      const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''").at(-1));
      await saveReply(response, name, signal, "The connection was lost, or you may no longer see this history.");
    });
  return html`<${Button} kind="small" aria-busy=${action.busy} onClick=${action.busy ? cancel : start}>
      ${action.busy ? "Cancel export" : "Export CSV"}
    <//>
    ${action.error?.name !== "AbortError" && html`<${Failure} error=${action.error} />`}`;
}
