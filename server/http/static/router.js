// Pages are named after the #, so the server has one page to serve.

import { useEffect, useLayoutEffect, useState } from "./ui/preact.js";

const unsaved = { exists: false };

export const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

/** Goes to a page without asking about unsaved changes. Use it after a save or a drop. */
export function go(...parts) {
  unsaved.exists = false;
  location.hash = link(...parts);
}

export const mayLeave = () => !unsaved.exists || confirm("Leave this page, and lose its unsaved changes?");

export function useRoute() {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = () => (mayLeave() ? setHash(location.hash) : history.replaceState(null, "", hash || "#/"));
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, [hash]);
  try {
    return hash.split("/").slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return ["malformed"];
  }
}

export function useLeaveGuard(hasChanges) {
  useEffect(() => {
    unsaved.exists = hasChanges;
    const ask = (event) => unsaved.exists && event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => ((unsaved.exists = false), removeEventListener("beforeunload", ask));
  }, [hasChanges]);
}
