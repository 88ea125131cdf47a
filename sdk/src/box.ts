import type { CallOptions, Transport } from "./transport.js";
import type { BoxFile, BoxView, Drive, Driven, Executed, Execution, FileWrite, Step } from "./types.js";

/** A sandbox that keeps its files and processes. Check its work with `proofbox.check({ box: box.name })`. */
export class Box {
  readonly #transport: Transport;

  constructor(
    transport: Transport,
    readonly name: string,
  ) {
    this.#transport = transport;
  }

  #at(options: CallOptions): CallOptions & { path: { name: string }; query: { repository: string | undefined } } {
    return { ...options, path: { name: this.name }, query: { repository: this.#transport.repository } };
  }

  info(options: CallOptions = {}): Promise<BoxView> {
    return this.#transport.json("get", "/v1/boxes/{name}", this.#at(options));
  }

  /** A string is a script for `sh -c`. A status other than 0 is no error. */
  exec(command: string | Omit<Execution, "base">, options: CallOptions = {}): Promise<Executed> {
    const body = typeof command === "string" ? { command } : command;
    return this.#transport.json("post", "/v1/boxes/{name}/exec", { ...this.#at(options), body });
  }

  /** Uses the program in a browser, a terminal or a desktop. What a call opens stays open for the next. */
  drive(steps: Step[] | Drive, options: CallOptions = {}): Promise<Driven> {
    const body = Array.isArray(steps) ? { steps } : steps;
    return this.#transport.json("post", "/v1/boxes/{name}/drive", { ...this.#at(options), body });
  }

  /** A file, a link, or the names in a folder. */
  read(path: string, options: CallOptions = {}): Promise<BoxFile> {
    const at = this.#at(options);
    return this.#transport.json("get", "/v1/boxes/{name}/files", { ...at, query: { ...at.query, path } });
  }

  /** A string or bytes are the file's whole content. */
  async write(path: string, content: string | Uint8Array | Omit<FileWrite, "path">, options: CallOptions = {}): Promise<void> {
    const encoded = (bytes: Uint8Array): string => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
    const body = { path, ...(typeof content === "string" ? { content } : content instanceof Uint8Array ? { content_base64: encoded(content) } : content) };
    await this.#transport.json("post", "/v1/boxes/{name}/files", { ...this.#at(options), body });
  }

  async fork(name: string, snapshot?: string, options: CallOptions = {}): Promise<Box> {
    await this.#transport.json("post", "/v1/boxes/{name}/fork", { ...this.#at(options), body: { name, snapshot } });
    return new Box(this.#transport, name);
  }

  snapshot(snapshot?: string, options: CallOptions = {}): Promise<BoxView> {
    return this.#transport.json("post", "/v1/boxes/{name}/snapshot", { ...this.#at(options), body: { snapshot } });
  }

  /** By default to the latest snapshot. */
  reset(snapshot?: string, options: CallOptions = {}): Promise<BoxView> {
    return this.#transport.json("post", "/v1/boxes/{name}/reset", { ...this.#at(options), body: { snapshot } });
  }

  async diff(options: CallOptions = {}): Promise<string> {
    return new TextDecoder().decode(await this.#transport.bytes("/v1/boxes/{name}/diff", this.#at(options)));
  }

  /** The output of detached commands. */
  async logs(options: CallOptions = {}): Promise<string> {
    return new TextDecoder().decode(await this.#transport.bytes("/v1/boxes/{name}/logs", this.#at(options)));
  }

  stop(options: CallOptions = {}): Promise<BoxView> {
    return this.#transport.json("post", "/v1/boxes/{name}/stop", this.#at(options));
  }

  async remove(options: CallOptions = {}): Promise<void> {
    await this.#transport.json("delete", "/v1/boxes/{name}", this.#at(options));
  }
}
