import { ApiError } from "../api.js";

/** Gives a reply to the browser as a file, but only once all of it has come. `hint` says why it might not. */
export async function saveReply(response, fileName, signal, hint) {
  const file = await response.blob().catch(() => {
    signal.throwIfAborted();
    throw new ApiError(0, { detail: "The file did not arrive whole, so nothing was saved.", hint });
  });
  const anchor = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: fileName });
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}
