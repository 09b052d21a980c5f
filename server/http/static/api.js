// Requests to /api/v1.

const connection = { csrfToken: "", onLoginEnded: () => {} };

export function setLogin(csrfToken, onLoginEnded) {
  Object.assign(connection, { csrfToken, onLoginEnded });
}

export class ApiError extends Error {
  constructor(status, problem) {
    super(problem.detail ?? `The server answered with status ${status}.`);
    Object.assign(this, { status, hint: problem.hint, sqlstate: problem.sqlstate });
  }
}

/** A template tag that escapes each name. The server drops a last ";", which keeps "." and ".." as they are. */
export function path(parts, ...names) {
  const escaped = names.map((name) => encodeURIComponent(name) + (/^\.\.?$/.test(name) ? ";" : ""));
  return String.raw({ raw: parts }, ...escaped);
}

export async function call(method, route, body, signal) {
  const { csrfToken } = connection;
  const headers = { "X-CSRF-Token": csrfToken, ...(body && { "Content-Type": "application/json" }) };
  let response, text;
  try {
    response = await fetch(`/api/v1${route}`, { method, headers, signal, body: body && JSON.stringify(body) });
    text = await response.text();
  } catch (error) {
    throw signal?.aborted ? error : unreachable();
  }
  if (metOldLogin(response.status, csrfToken)) return call(method, route, body, signal);
  return answer(route, response.status, text);
}

export const get = (route, signal) => call("GET", route, undefined, signal);

/** Uploads with XMLHttpRequest, since fetch cannot tell how much it has sent. */
export async function upload(route, file, onProgress, signal) {
  const [request, { csrfToken }] = [new XMLHttpRequest(), connection];
  await new Promise((resolve, reject) => {
    request.open("PUT", `/api/v1${route}`);
    request.setRequestHeader("X-CSRF-Token", csrfToken);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = resolve;
    request.onerror = () => reject(unreachable());
    request.onabort = () => reject(new Error("The upload was canceled."));
    signal.onabort = () => request.abort();
    request.send(file);
  });
  if (metOldLogin(request.status, csrfToken)) return upload(route, file, onProgress, signal);
  return answer(route, request.status, request.responseText);
}

/** True if a request was refused under a login that has since been replaced. It did nothing, so it can be resent. */
const metOldLogin = (status, csrfToken) => status === 401 && csrfToken !== connection.csrfToken;

function answer(route, status, text) {
  const body = text.startsWith("{") || text.startsWith("[") ? JSON.parse(text) : {};
  if (status === 401 && route !== "/session") connection.onLoginEnded();
  if (status >= 400) throw new ApiError(status, body);
  return body;
}

function unreachable() {
  return new ApiError(0, { detail: "The server cannot be reached.", hint: "Check that it is running, and try again." });
}
