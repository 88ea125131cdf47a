// Talks to the server. The key stays in this tab's session storage and is sent in a header, so no other site can make
// the browser use it. Nothing here holds a connection open, because a browser allows only six to one server.

const KEY = "proofbox.key";
const TIMEOUT_MS = 60_000;

export class Refusal extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Only the server's own word discards a key, which was shown only once. @param {unknown} error */
  static isOfKey(error) {
    return error instanceof Refusal && [401, 403].includes(error.status);
  }
}

export function hasKey() {
  return sessionStorage.getItem(KEY) !== null;
}

/** @param {string | null} key */
export function setKey(key) {
  if (key === null) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, key);
}

/** Paths are relative, so that a proxy may put the page below another. @param {string} path @param {RequestInit} init */
export async function request(path, init = {}) {
  const key = encodeURIComponent(sessionStorage.getItem(KEY) ?? "");
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  const response = await fetch(`v1/${path}`, { ...init, headers, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => {
    throw new Refusal(0, `the server does not answer${init.method ? "; it may have got this, so look at the list before you try again" : ""}`);
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `the server answered ${response.status}`);
}

/** @template T @param {string} path @returns {Promise<T>} */
export async function get(path) {
  return (await request(path)).json();
}

/** @template T @param {string} path @param {object} body @returns {Promise<T>} */
export async function post(path, body) {
  return (await request(path, { method: "POST", body: JSON.stringify(body) })).json();
}
