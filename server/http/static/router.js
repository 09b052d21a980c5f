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
    return hash.split("?")[0].split("/").slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return ["malformed"];
  }
}

/** Returns what follows the ? of the page's address, and a setter that drops the empty values. Back undoes a change. */
export function useQuery() {
  const read = () => Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));
  const [query, setQuery] = useState(read);
  useLayoutEffect(() => {
    const follow = () => setQuery(read());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  const change = (values) => {
    const text = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
    history.pushState(null, "", location.hash.split("?")[0] + (text && `?${text}`));
    setQuery(read());
  };
  return [query, change];
}

export function useLeaveGuard(hasChanges) {
  useEffect(() => {
    unsaved.exists = hasChanges;
    const ask = (event) => unsaved.exists && event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => ((unsaved.exists = false), removeEventListener("beforeunload", ask));
  }, [hasChanges]);
}
