import { Box } from "./box.js";
import { Transport, type CallOptions, type Settings } from "./transport.js";
import type * as Api from "./types.js";

export { ProofboxError } from "./transport.js";
export type { Box, CallOptions, Settings };
export type * from "./types.js";
export type { components, operations, paths } from "./schema.js";

export interface WaitOptions extends CallOptions {
  onProgress?: (job: Api.Job) => void;
}

/** A client of `proofbox serve`. Calls ride out a restart of the server and a full queue, and never act twice. */
export class Proofbox {
  readonly #transport: Transport;
  readonly #place: { repository: string | undefined };

  constructor(settings: Settings) {
    this.#transport = new Transport(settings);
    this.#place = { repository: settings.repository };
  }

  /** What this key may do. */
  me(options: CallOptions = {}): Promise<Api.Me> {
    return this.#transport.json("get", "/v1/me", options);
  }

  /** Checks a change, and returns its report, whatever the verdict. Aborting cancels the check. */
  async check(proposal: Api.Proposal, options: WaitOptions = {}): Promise<Api.Report> {
    return this.#seeThrough(await this.submit(proposal, options), options);
  }

  /** Queues a check, and returns its id. */
  async submit(proposal: Api.Proposal, options: CallOptions = {}): Promise<string> {
    return (await this.#transport.json("post", "/v1/checks", { ...options, query: this.#place, body: proposal })).id;
  }

  /** Checks the same change again; with `onTip`, merged onto the target as it is now. */
  async replay(id: string, options: WaitOptions & { onTip?: boolean } = {}): Promise<Api.Report> {
    const again = await this.#transport.json("post", "/v1/checks/{id}/replay", { ...options, path: { id }, body: { on_tip: options.onTip } });
    return this.#seeThrough(again.id, options);
  }

  async #seeThrough(id: string, options: WaitOptions): Promise<Api.Report> {
    try {
      return await this.report(id, options);
    } catch (error) {
      if (options.signal?.aborted) await this.cancel(id, { signal: AbortSignal.timeout(5000) }).catch(() => undefined);
      throw error;
    }
  }

  /** How a check stands now. It has a `verdict` once it has finished. */
  get(id: string, options: CallOptions = {}): Promise<Api.Report | Api.Job> {
    return this.#transport.json("get", "/v1/checks/{id}", { ...options, path: { id } });
  }

  /** Waits for the report. Aborting leaves the check running. */
  async report(id: string, options: WaitOptions = {}): Promise<Api.Report> {
    for await (const event of this.events(id, options)) {
      if (event.name !== "progress") return event.data;
      options.onProgress?.(event.data);
    }
    throw new Error(`check ${id} ended without a report`);
  }

  /** Waits until a person has landed the change or turned it down, or the merge queue has returned it. `why` has the reason.
   * Throws with status 410 if none will come: the change is empty, newer work has replaced it, or it fails on the tip. */
  async decision(id: string, options: CallOptions = {}): Promise<Api.Decision> {
    for await (const event of this.events(id, { ...options, until: "decision" })) {
      if (event.name !== "progress" && event.data.decision) return event.data.decision;
    }
    throw new Error(`check ${id} ended without a decision`);
  }

  /** After a break in the connection, an event may come twice. */
  async *events(id: string, options: CallOptions & { until?: "verdict" | "decision" } = {}): AsyncGenerator<Api.CheckEvent> {
    const last = options.until === "decision" ? "decision" : "report";
    for await (const event of this.#transport.events("/v1/checks/{id}/events", { ...options, path: { id }, query: { until: options.until } })) {
      if (["progress", "report", "decision"].includes(event.name)) yield event as Api.CheckEvent;
      if (event.name === last) return;
    }
  }

  async cancel(id: string, options: CallOptions = {}): Promise<void> {
    await this.#transport.json("post", "/v1/checks/{id}/cancel", { ...options, path: { id } });
  }

  /** Every finished check that matches, newest first. `limit` is the size of the pages that are fetched. */
  async *checks(search: Api.Search = {}, options: CallOptions = {}): AsyncGenerator<Api.CheckSummary> {
    let cursor = search.cursor;
    do {
      const page = await this.#transport.json("get", "/v1/checks", { ...options, query: { ...this.#place, ...search, cursor } });
      yield* page.items;
      cursor = page.next ?? undefined;
    } while (cursor);
  }

  /** The checks that run or wait. */
  queue(options: CallOptions = {}): Promise<Api.Job[]> {
    return this.#transport.json("get", "/v1/queue", options);
  }

  /** `name` is one of the report's `evidence`. */
  evidence(id: string, name: string, options: CallOptions = {}): Promise<Uint8Array> {
    return this.#transport.bytes("/v1/checks/{id}/evidence/{name}", { ...options, path: { id, name } });
  }

  /** The check as one signed HTML file. */
  export(id: string, options: CallOptions = {}): Promise<Uint8Array> {
    return this.#transport.bytes("/v1/checks/{id}/export", { ...options, path: { id } });
  }

  /** Lands the change through the merge queue, and throws with status 409 if it is taken out. For a `review`, `accept` must
   * name each kind of reason. With `wait: false`, it returns as soon as the change is queued. */
  approve(id: string, options: CallOptions & { accept?: Api.Kind[]; wait?: boolean } = {}): Promise<Api.Report> {
    const { accept, wait } = options;
    return this.#transport.json("post", "/v1/checks/{id}/approve", { ...options, path: { id }, query: { wait }, body: { accept } });
  }

  /** Takes an approved change out of the merge queue. */
  withdraw(id: string, options: CallOptions = {}): Promise<Api.Report> {
    return this.#transport.json("post", "/v1/checks/{id}/withdraw", { ...options, path: { id } });
  }

  /** The approved changes that wait to land, in their order. */
  mergeQueue(options: CallOptions = {}): Promise<Api.CheckSummary[]> {
    return this.#transport.json("get", "/v1/merge-queue", options);
  }

  reject(id: string, why: string, options: CallOptions = {}): Promise<Api.Report> {
    return this.#transport.json("post", "/v1/checks/{id}/reject", { ...options, path: { id }, body: { why } });
  }

  /** What uses a file, a folder or one name in it. */
  impact(path: string, symbol?: string, options: CallOptions = {}): Promise<Api.Impact> {
    return this.#transport.json("get", "/v1/impact", { ...options, query: { ...this.#place, path, symbol } });
  }

  /** Runs a command in a throwaway sandbox. A string is a script for `sh -c`. A status other than 0 is no error. */
  run(command: string | Omit<Api.Execution, "detach">, options: CallOptions = {}): Promise<Api.Executed> {
    const body = typeof command === "string" ? { command } : command;
    return this.#transport.json("post", "/v1/runs", { ...options, query: this.#place, body });
  }

  /** Runs restricted Python. */
  python(code: string | Api.Computation, options: CallOptions = {}): Promise<Api.Computed> {
    return this.#transport.json("post", "/v1/python", { ...options, body: typeof code === "string" ? { code } : code });
  }

  async createBox(name: string | Api.NewBox, options: CallOptions = {}): Promise<Box> {
    const body = typeof name === "string" ? { name } : name;
    return this.box((await this.#transport.json("post", "/v1/boxes", { ...options, query: this.#place, body })).name);
  }

  /** A box that exists already. */
  box(name: string): Box {
    return new Box(this.#transport, name);
  }

  boxes(options: CallOptions = {}): Promise<Api.BoxView[]> {
    return this.#transport.json("get", "/v1/boxes", { ...options, query: this.#place });
  }
}
