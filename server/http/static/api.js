// Requests to /api/v1.

const connection = { session: null, latest: null, onLogin: () => {} };
const tabs = new BroadcastChannel("login");
// Whom this tab has chosen to act for, and under which login. Other tabs go on as they were.
const chosen = JSON.parse(sessionStorage.getItem("acting"));
const LOGGED_OUT = "logged out";
const CANCEL_MILLISECONDS = 200;
// These routes are about the login itself, whomever it acts for.
const LOGIN_ROUTES = /^\/(session|sso)\b/;

/** Starts the tab afresh, so that nothing of the earlier identity stays on it. With null, it is the login again. */
export function actFor(role) {
  sessionStorage.setItem("acting", JSON.stringify(role && { role, login: connection.session.login_name }));
  location.reload();
}

/** One user's tokens with attributes are given to different people, whom only the attributes tell apart. */
const personOf = (session) => JSON.stringify([session.login_name, session.only_reads && !session.acting_for && session.attributes]);

/** Two sessions with the same value have the same login, and act for the same one. */
export const whoIs = (session) => JSON.stringify([personOf(session), session.acting_for]);

/** A header is made of bytes, and fetch takes one character for each. */
const roleHeader = (role) => role && { "X-Duckshare-Role": String.fromCharCode(...new TextEncoder().encode(role)) };

/** `onLogin` is told of the browser's login whenever that is looked up, and is given null once there is none. */
export function watchLogin(onLogin, onLogOutElsewhere) {
  connection.onLogin = onLogin;
  tabs.onmessage = ({ data }) => {
    if (data === LOGGED_OUT) (onLogOutElsewhere(), sessionStorage.clear());
    followLogin();
  };
}

/** Takes up a login that this tab has just made. */
export function setLogin(session) {
  if (session.login_name === chosen?.login) followLogin();
  else connection.latest = Promise.resolve(adopt(session));
  tellOtherTabs();
}

export const tellOtherTabs = () => tabs.postMessage("changed");

/** Has every tab forget what it kept for the user, such as unsaved SQL. */
export const forgetLogin = () => (tabs.postMessage(LOGGED_OUT), sessionStorage.clear());

/**
 * Looks up whose login the browser has now: all tabs share one cookie, and an admin may have changed the roles.
 * It gives null for none, and undefined if the server did not say. Only the latest answer counts.
 */
export function followLogin() {
  const asked = fetch("/api/v1/session")
    .then((response) => (response.ok ? response.json() : response.status === 401 ? null : undefined))
    .then((own) => (own && own.login_name === chosen?.login ? asChosen(own) : own))
    .catch(() => undefined)
    .then((session) => (connection.latest === asked ? adopt(session) : connection.latest));
  return (connection.latest = asked);
}

/** After a refusal the tab still names its choice in each request, so that none runs with the login's own rights. */
async function asChosen(own) {
  const headers = { "X-CSRF-Token": own.csrf_token, ...roleHeader(chosen.role) };
  const response = await fetch("/api/v1/session", { headers });
  const body = await response.json();
  if (response.ok) return body;
  if (body.sqlstate === "42501") return { ...own, acting_for: chosen.role, refusal: new ApiError(response.status, body) };
}

function adopt(session) {
  if (session) {
    // A login may have ended with no logout. What the tab kept for one person must not be left for the next.
    const [before, now] = [sessionStorage.getItem("person"), personOf(session)];
    if (before && before !== now) sessionStorage.clear();
    sessionStorage.setItem("person", now);
    connection.session = session;
  }
  if (session !== undefined || !connection.session) connection.onLogin(session ?? null);
  return session;
}

export class ApiError extends Error {
  constructor(status, problem) {
    super(problem.detail ?? `The server answered with status ${status}.`);
    Object.assign(this, { status, hint: problem.hint, sqlstate: problem.sqlstate, position: problem.position });
  }
}

/** A template tag that escapes each name. The server drops a last ";", which keeps "." and ".." as they are. */
export function path(parts, ...names) {
  const escaped = names.map((name) => encodeURIComponent(name) + (/^\.\.?$/.test(name) ? ";" : ""));
  return String.raw({ raw: parts }, ...escaped);
}

const headersFor = (route, session) => ({
  "X-CSRF-Token": session?.csrf_token ?? "",
  ...(!LOGIN_ROUTES.test(route) && roleHeader(session?.acting_for)),
});

/** Gives the reply as soon as it begins, with its body unread. A refusal is thrown. */
export async function send(method, route, body, { signal, accept = "application/json" }, isResent = false) {
  const { session } = connection;
  const headers = { ...headersFor(route, session), Accept: accept, ...(body && { "Content-Type": "application/json" }) };
  const response = await fetch(`/api/v1${route}`, { method, headers, signal, body: body && JSON.stringify(body) }).catch(lost(signal));
  if (response.ok) return response;
  const text = await response.text().catch(lost(signal));
  const isLogin = method === "POST" && route === "/session";
  const error = new ApiError(response.status, bodyOf(text));
  if (!isLogin && (await metOldLogin(error, session)) && !isResent) return send(method, route, body, { signal, accept }, true);
  throw error;
}

export async function call(method, route, body, signal) {
  const response = await send(method, route, body, { signal });
  return bodyOf(await response.text().catch(lost(signal)));
}

const lost = (signal) => (error) => Promise.reject(signal?.aborted ? error : unreachable());

export const get = (route, signal) => call("GET", route, undefined, signal);

/** Uploads with XMLHttpRequest, since fetch cannot tell how much it has sent. */
export async function upload(method, route, file, { onProgress, signal, headers }, isResent = false) {
  const [request, { session }] = [new XMLHttpRequest(), connection];
  await new Promise((resolve, reject) => {
    request.open(method, `/api/v1${route}`);
    const all = { ...headersFor(route, session), ...headers, "Content-Type": "application/octet-stream" };
    for (const header of Object.entries(all)) request.setRequestHeader(...header);
    request.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    request.onload = resolve;
    request.onerror = request.onabort = () => reject(unreachable());
    if (signal) signal.onabort = () => request.abort();
    request.send(file);
  });
  if (request.status < 400) return bodyOf(request.responseText);
  const error = new ApiError(request.status, bodyOf(request.responseText));
  if ((await metOldLogin(error, session)) && !isResent) return upload(method, route, file, { onProgress, signal, headers }, true);
  throw error;
}

/** To hang up would leave it unknown whether the file was stored. So the signal asks the server to stop, and its answer tells. */
export async function uploadUnlessCanceled(route, file, { onProgress, signal }) {
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  let isOver = false;
  // The server may not have seen the upload yet.
  const cancel = () => isOver || call("DELETE", `/uploads/${id}`).catch(() => setTimeout(cancel, CANCEL_MILLISECONDS));
  signal.onabort = cancel;
  return upload("PUT", route, file, { onProgress, headers: { "X-Upload-Id": id } }).finally(() => (isOver = true));
}

/**
 * True if a request was refused under a login that the same user has since replaced. It did nothing, so it can be resent.
 * A refusal with an SQLSTATE is not one of those: it is a statement's, and an earlier statement may have committed.
 */
async function metOldLogin({ status, sqlstate }, sent) {
  if (status !== 401 && status !== 403) return false;
  const now = await followLogin();
  return Boolean(!sqlstate && now && sent && whoIs(now) === whoIs(sent) && (status === 401 || now.csrf_token !== sent.csrf_token));
}

const bodyOf = (text) => (text.startsWith("{") || text.startsWith("[") ? JSON.parse(text) : {});

function unreachable() {
  return new ApiError(0, { detail: "The server cannot be reached.", hint: "Check that it is running, and try again." });
}
