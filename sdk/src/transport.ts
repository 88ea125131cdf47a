// Requests, their repeats, and server-sent events.
import type { paths } from "./schema.js";
import type { Problem } from "./types.js";

export interface Settings {
  /** By default, where `proofbox serve` listens by default. */
  url?: string;
  key: string;
  /** Needed only if the key holds for several that the server has. */
  repository?: string;
  /** How long to keep trying while the server is away or busy; 0 for no second try. By default one minute. */
  patienceMs?: number;
  fetch?: typeof fetch;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** Each call has a random one, so that its own repeats are safe. Give yours to make repeats of the call safe too. */
  idempotencyKey?: string;
}

/** The server refused, or could not be reached. A verdict of `fail` is no error. */
export class ProofboxError extends Error {
  override name = "ProofboxError";

  constructor(
    message: string,
    /** The HTTP status; 0 if there was no answer. */
    readonly status: number,
    /** In seconds. */
    readonly retryAfter?: number,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  static from(problem: Problem): ProofboxError {
    return new ProofboxError(problem.detail, problem.status, problem.retry_after ?? undefined);
  }
}

type Method = "get" | "post" | "delete";
/** The paths that the OpenAPI document has for a method. */
type Route<M extends Method> = { [P in keyof paths]: paths[P][M] extends undefined ? never : P }[keyof paths];
type Content<R> = R extends { content: { "application/json": infer Body } } ? Body : never;
type Reply<Op> = Op extends { responses: infer R } ? Content<R[keyof R]> : never;
type Sent<Op> = CallOptions & {
  path?: Op extends { parameters: { path: infer P } } ? P : never;
  query?: Op extends { parameters: { query?: infer Q } } ? Q : never;
  body?: Op extends { requestBody?: infer B } ? Content<B> : never;
};
type Untyped = CallOptions & { path?: unknown; query?: unknown; body?: unknown };

const PASSING = [0, 429, 502, 503, 504];

function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const abort = (): void => (clearTimeout(timer), reject(signal?.reason));
    const timer = setTimeout(() => (signal?.removeEventListener("abort", abort), resolve()), ms);
    signal?.addEventListener("abort", abort, { once: true });
  });
}

export class Transport {
  readonly repository: string | undefined;
  /** Private, so that logging a client does not print its key. */
  readonly #settings: Settings;
  readonly #url: URL;

  constructor(settings: Settings) {
    if (!/^[!-~]+$/.test(settings.key?.trim() ?? "")) throw new TypeError("`key` is missing or malformed; make one with `proofbox key create`");
    this.#settings = settings;
    this.#url = new URL((settings.url ?? "http://127.0.0.1:7420").trim().replace(/\/?$/, "/"));
    if (!this.#url.protocol.startsWith("http")) throw new TypeError("`url` must start with http:// or https://");
    this.repository = settings.repository;
  }

  json<M extends Method, P extends Route<M>>(method: M, route: P, sent: Sent<paths[P][M]>): Promise<Reply<paths[P][M]>> {
    return this.#repeat(method, route, sent, async (response) => (response.status === 204 ? undefined : response.json()));
  }

  bytes<P extends Route<"get">>(route: P, sent: Sent<paths[P]["get"]>): Promise<Uint8Array> {
    return this.#repeat("get", route, sent, async (response) => new Uint8Array(await response.arrayBuffer()));
  }

  /** Connects again whenever the stream breaks, until the caller stops reading. */
  async *events<P extends Route<"get">>(route: P, sent: Sent<paths[P]["get"]>): AsyncGenerator<{ name: string; data: unknown }> {
    for (let backOff = this.#backOff(sent.signal); ; ) {
      try {
        const reader = (await this.#send("get", route, sent)).body?.pipeThrough(new TextDecoderStream()).getReader();
        try {
          for (let rest = "", read = await reader?.read(); read && !read.done; read = await reader?.read()) {
            const blocks = (rest + read.value).split("\n\n");
            rest = blocks.pop() ?? "";
            for (const [, name, json] of blocks.map((block) => /^event: (\w+)\ndata: (.*)$/s.exec(block) ?? [])) {
              if (name === "problem") throw ProofboxError.from(JSON.parse(json ?? ""));
              backOff = this.#backOff(sent.signal);
              if (name && json) yield { name, data: JSON.parse(json) };
            }
          }
        } finally {
          await reader?.cancel().catch(() => undefined);
        }
        throw new Error("the stream ended");
      } catch (error) {
        await backOff(error);
      }
    }
  }

  async #repeat<T>(method: Method, route: string, sent: Untyped, read: (response: Response) => Promise<T>): Promise<T> {
    const random = (): string => Array.from({ length: 4 }, () => Math.random().toString(36).slice(2)).join("");
    const same = { ...sent, idempotencyKey: sent.idempotencyKey ?? random() };
    for (const backOff = this.#backOff(sent.signal); ; ) {
      try {
        return await read(await this.#send(method, route, same));
      } catch (error) {
        await backOff(error);
      }
    }
  }

  /** Returns what waits before the next try, or throws if there is to be none. Patience counts from the first failure. */
  #backOff(signal?: AbortSignal): (cause: unknown) => Promise<void> {
    let [ms, end] = [100, 0];
    return async (cause) => {
      signal?.throwIfAborted();
      const unreached = `no answer from ${this.#url.origin}; is \`proofbox serve\` running there?`;
      const error = cause instanceof ProofboxError ? cause : new ProofboxError(unreached, 0, undefined, { cause });
      const wait = (error.retryAfter ?? 0) * 1000 + ms * (0.5 + Math.random());
      end ||= Date.now() + (this.#settings.patienceMs ?? 60_000);
      if (!PASSING.includes(error.status) || Date.now() + wait > end) throw error;
      ms = Math.min(ms * 2, 2000);
      await pause(wait, signal);
    };
  }

  async #send(method: Method, route: string, { path, query, body, signal, idempotencyKey }: Untyped): Promise<Response> {
    const segment = (_: string, name: string): string => {
      const value = (path as Record<string, string | undefined>)[name] ?? "";
      // A URL has no way to say these.
      if (["", ".", ".."].includes(value)) throw new ProofboxError(`"${value}" is no valid ${name}`, 400);
      return encodeURIComponent(value);
    };
    const url = new URL(route.slice(1).replace(/\{(\w+)\}/g, segment), this.#url);
    for (const [name, value] of Object.entries(query ?? {})) {
      if (value !== undefined && value !== null) url.searchParams.set(name, String(value));
    }
    const headers: Record<string, string> = { Authorization: `Bearer ${this.#settings.key.trim()}` };
    if (body !== undefined) {
      Object.assign(headers, { "Content-Type": "application/json", "Idempotency-Key": encodeURIComponent(idempotencyKey ?? "") });
    }
    const response = await (this.#settings.fetch ?? fetch)(url, { method: method.toUpperCase(), headers, body: JSON.stringify(body), signal });
    if (response.ok) return response;
    const problem: Problem | undefined = await response.json().catch(() => undefined);
    throw problem?.detail ? ProofboxError.from(problem) : new ProofboxError(`${url.origin} answered ${response.status}`, response.status);
  }
}
