// Talks to the server. The key stays in this tab's session storage and is sent in a header, so no other site can make
// the browser use it.

const KEY = "proofbox.key";

export class Refusal extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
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
  const response = await fetch(`v1/${path}`, { ...init, headers }).catch(() => {
    throw new Refusal(0, "the server does not answer");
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

/** Server-sent events. EventSource cannot send a header. @param {string} path @param {AbortSignal} signal */
export async function* events(path, signal) {
  const reader = (await request(path, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      const [, name, data] = /^event: (\w+)\ndata: (.*)$/s.exec(block) ?? [];
      if (name && data) yield { name, data: JSON.parse(data) };
    }
  }
}
