import { createContext, useContext, useEffect, useRef, useState } from "./preact.js";

/** Who is logged in, their databases and shares, and the ways to open a dialog or say something. */
export const AppContext = createContext();
export const useApp = () => useContext(AppContext);

/**
 * Calls `load(signal)` whenever `input` changes, after `delay` ms of quiet, and cancels the call before it.
 * The last data stays meanwhile, with `loading` set. A load that got a 401 is tried again after the next login.
 */
export function useLoad(load, input, delay = 0) {
  const [attempt, setAttempt] = useState(0);
  const [state, setState] = useState({});
  const key = JSON.stringify([input, attempt]);
  useEffect(() => {
    const controller = new AbortController();
    const settle = (outcome) => controller.signal.aborted || setState({ ...outcome, key });
    const start = () =>
      Promise.resolve(load(controller.signal)).then(
        (data) => settle({ data }),
        (error) => settle({ error }),
      );
    const timer = setTimeout(start, state.key ? delay : 0);
    return () => (clearTimeout(timer), controller.abort());
  }, [key]);
  const reload = () => setAttempt((count) => count + 1);
  useEffect(() => void (state.error?.status === 401 && reload()), [useApp()?.me?.csrf_token]);
  return { ...state, loading: state.key !== key, reload };
}

/** Runs one change at a time, and keeps its error for display. `run` gives whether it worked. */
export function useAction() {
  const [state, setState] = useState({ busy: false });
  const running = useRef(false);
  const run = async (action) => {
    if (running.current) return false;
    running.current = true;
    setState({ busy: true });
    try {
      await action();
      setState({ busy: false });
      return true;
    } catch (error) {
      setState({ busy: false, error });
      return false;
    } finally {
      running.current = false;
    }
  };
  return { ...state, run };
}

/** Runs changes one after another, so that no click is lost while an earlier one is saved. It keeps the last error. */
export function useQueue() {
  const [error, setError] = useState(null);
  const queue = useRef({ last: Promise.resolve(), length: 0 }).current;
  const run = (action) => {
    if (!queue.length++) setError(null);
    const failed = (error) => (setError(error), false);
    queue.last = queue.last.then(action).then(() => true, failed);
    return queue.last.finally(() => queue.length--);
  };
  return { error, run };
}

/** Returns an object, and a setter that takes some of its fields, or a function from the latest object to them. */
export function useFields(initial) {
  const [fields, setFields] = useState(initial);
  const change = (changes) =>
    setFields((before) => ({ ...before, ...(typeof changes === "function" ? changes(before) : changes) }));
  return [fields, change];
}
