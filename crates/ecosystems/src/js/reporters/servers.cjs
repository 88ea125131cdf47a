// Records the requests that a server in a test's own process gets, as from supertest. If proofbox has selected variants of
// a request, the server gets those too before the test has its answer, and every answer is recorded.
"use strict";
const { appendFileSync, existsSync } = require("fs");
const { currentTest } = require("./lines.cjs");
const { selection } = require("./report.cjs");

const PATH = "/proofbox/out/requests";
const CREDENTIAL = /^(?!.*csrf).*(auth|cookie|token|api.?key|session)/i;
const MAX_BODY = 20000;
const MAX_RECORDS = 2000;

/** @typedef {{method: string, target: string, body: string, has_credentials: boolean}} Request */
/** @typedef {import("http").IncomingMessage} Message */

/** @type {Map<string, number>} */
const counts = new Map();

/** @param {Message} message @param {Buffer} body @returns {Request} */
const requestOf = (message, body) => ({
  method: message.method || "",
  target: message.url || "",
  body: body.toString("utf8", 0, MAX_BODY),
  has_credentials: Object.keys(message.headers).some((name) => CREDENTIAL.test(name)),
});

/** @param {object} line */
const note = (line) => counts.size <= MAX_RECORDS && appendFileSync(PATH, `${JSON.stringify(line)}\n`);

/** @param {Message} message @returns {Promise<Buffer>} */
async function bodyOf(message) {
  const chunks = [];
  for await (const chunk of message) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** Watches the body go by, and leaves it to the server. @param {Message} message */
function watch(message) {
  const [origin, push, target, chunks] = [currentTest(), message.push, message.url, /** @type {Buffer[]} */ ([])];
  message.push = (chunk, encoding) => {
    if (chunk && chunks.length < 10) chunks.push(chunk);
    if (!chunk) counts.set(String(counts.size), Number(note({ origin, request: { ...requestOf(message, Buffer.concat(chunks)), target } })));
    return push.call(message, chunk, encoding);
  };
}

/**
 * Stands between the test and the server, which gets each request through a second port.
 * @param {import("http").Server} relay
 * @param {Message} message
 * @param {import("http").ServerResponse} response
 * @param {Record<string, Request[]>} variants
 */
async function relayWithVariants(relay, message, response, variants) {
  const [body, http] = await Promise.all([bodyOf(message), require("http"), new Promise((ready) => relay.listen(0, "127.0.0.1", () => ready(0)))]);
  const request = requestOf(message, body);
  const own = `${request.method} ${request.target} ${Number(request.has_credentials)} ${request.body}`;
  const key = `${process.env.NODE_TEST_CONTEXT ? process.argv[1] : ""} ${own} ${counts.set(own, (counts.get(own) || 0) + 1).get(own)}`;
  /** @param {Request} one @returns {Promise<[Message, Buffer] | undefined>} */
  const send = async (one) => {
    const sent = one.body === request.body ? body : Buffer.from(one.body);
    const isKept = (/** @type {string} */ name) => !/^(content-length|transfer-encoding|accept-encoding)$/.test(name) && (one.has_credentials || !CREDENTIAL.test(name));
    const headers = { ...Object.fromEntries(Object.entries(message.headers).filter(([name]) => isKept(name))), "content-length": sent.length };
    const { port } = /** @type {import("net").AddressInfo} */ (relay.address());
    const options = { host: "127.0.0.1", port, method: one.method, path: one.target, headers, agent: false, signal: AbortSignal.timeout(one === request ? 60000 : 500) };
    const asked = new Promise((resolve, reject) => http.request(options, resolve).on("error", reject).end(sent));
    const answer = await asked.then(async (head) => /** @type {[Message, Buffer]} */ ([head, await bodyOf(head)])).catch(() => undefined);
    const seen = answer && { status: answer[0].statusCode, location: answer[0].headers.location, body: answer[1].toString("utf8", 0, MAX_BODY) };
    const kind = { is_variant: one !== request, is_anonymous: request.has_credentials && !one.has_credentials };
    note({ key: one === request ? key : key + JSON.stringify(one), request: one, ...kind, ...seen });
    return answer;
  };
  const answer = await send(request);
  for (const variant of (variants[own] || []).splice(0)) await send(variant);
  relay.close();
  if (answer) response.writeHead(answer[0].statusCode || 500, answer[0].rawHeaders).end(answer[1]);
  else response.destroy();
}

/** It patches `net`, since loading `http` in every process would take long. */
exports.attach = () => {
  const selected = selection("requests");
  if (!selected && !existsSync(PATH)) return;
  const [variants, relays, prototype] = [selected && JSON.parse(selected), new WeakSet(), /** @type {any} */ (require("net").Server.prototype)];
  const emit = prototype.emit;
  /** @this {any} @param {string} event @param {any[]} args */
  prototype.emit = function (event, ...args) {
    const isRequest = event === "request" && !relays.has(this) && args[0] && args[0].httpVersionMajor === 1;
    if (isRequest && !variants) watch(args[0]);
    if (!isRequest || !variants) return emit.call(this, event, ...args);
    const relay = require("http").createServer((message, response) => emit.call(this, "request", message, response));
    relays.add(relay);
    relayWithVariants(relay, args[0], args[1], variants).catch(() => args[1].destroy());
    return true;
  };
};
