import { resolve } from "node:path";
import { finished } from "node:stream/promises";
import type { Transport } from "@modelcontextprotocol/client";
import { stringifyJson } from "../protocol/json.ts";
import type { Worker } from "../sandbox/sandbox.ts";
import type { McpServer } from "../toolclad/mcp-config.ts";
import { forEachLine, outlineOf } from "./mcp-framing.ts";
import { type Answer, type Breakage, isRequest, type McpLink, type Sdk, type Terms } from "./mcp-link.ts";
import { SECRET_MARGIN_BYTES } from "./raw-output.ts";
import { MAX_DRAINED_BYTES, MAX_STDERR_BYTES, type Program, withProjectProgram } from "./worker.ts";

/** How long a server has to exit by itself once its input is closed. */
const EXIT_GRACE_MS = 500;
const KEPT_STDERR_BYTES = MAX_STDERR_BYTES + SECRET_MARGIN_BYTES;

export function programOf(server: Extract<McpServer, { transport: "stdio" }>, projectDir: string): Program {
  const { argv, mounts } = withProjectProgram(projectDir, server.argv);
  mounts.push(...server.mounts.map((mount) => ({ ...mount, source: resolve(projectDir, mount.source) })));
  return { argv, mounts, env: server.env, network: server.network };
}

/** A server that runs in the sandbox. */
export class StdioLink implements McpLink {
  readonly hearsNotices = true;
  isOpen = true;
  readonly #worker: Worker;
  readonly #sdk: Sdk;
  readonly #stderrEnded: Promise<unknown>;
  #transport: Transport | undefined;
  #request: { id: unknown; response?: string } | undefined;
  #room = 0;
  #flooded = false;
  /** Only what was written under the present terms, so that an error never quotes an earlier call's. */
  #stderr = { chunks: [] as Buffer[], size: 0 };

  constructor(worker: Worker, sdk: Sdk) {
    this.#worker = worker;
    this.#sdk = sdk;
    const { stdout, stderr } = worker;
    void forEachLine(this.#metered(stdout), (line) =>
      // Servers print banners and logs among their messages.
      line.includes('"jsonrpc"') ? this.#receive(line) : undefined,
    )
      .catch(() => worker.stop())
      .finally(() => {
        this.isOpen = false;
        this.#transport?.onclose?.();
      });
    stderr.on("data", (chunk: Buffer) => {
      if (this.#stderr.size < KEPT_STDERR_BYTES) this.#stderr.chunks.push(chunk);
      this.#stderr.size += chunk.length;
      if (this.#stderr.size > MAX_DRAINED_BYTES) this.#stopFlood();
    });
    this.#stderrEnded = finished(stderr).catch(() => undefined);
  }

  newTransport(): Transport {
    const transport: Transport = {
      start: async () => undefined,
      send: async (message) => {
        if (!this.isOpen) throw new Error("The server has exited.");
        if (isRequest(message)) this.#request = { id: message.id };
        this.#worker.stdin.write(`${stringifyJson(message)}\n`);
      },
      close: async () => transport.onclose?.(),
    };
    this.#transport = transport;
    return transport;
  }

  setTerms({ maxBytes }: Terms): void {
    this.#room = maxBytes;
    this.#stderr = { chunks: [], size: 0 };
  }

  answer(): Answer | undefined {
    const { id: requestId, response: text } = this.#request ?? {};
    return text === undefined ? undefined : { text, requestId };
  }

  async close(atOnce: boolean): Promise<Breakage> {
    this.isOpen = false;
    this.#worker.stdin.end();
    const grace = setTimeout(() => this.#worker.stop(), atOnce ? 0 : EXIT_GRACE_MS);
    const exit = await this.#worker.exited;
    clearTimeout(grace);
    // A process that outlived its worker could hold the stream open for ever.
    if (exit.cleanedUp) await this.#stderrEnded;
    const { chunks, size } = this.#stderr;
    const bytes = Buffer.concat(chunks, Math.min(size, KEPT_STDERR_BYTES));
    return { kind: "exited", exit, stderr: { bytes, isPrefix: size > bytes.length }, flooded: this.#flooded };
  }

  async *#metered(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    for await (const chunk of chunks) {
      this.#room -= chunk.length;
      if (this.#room < 0) return this.#stopFlood();
      yield chunk;
    }
  }

  async #receive(line: string): Promise<void> {
    try {
      const message = this.#sdk.deserializeMessage(await outlineOf(line));
      const request = this.#request;
      if (request && !("method" in message) && String(message.id) === String(request.id))
        request.response ??= line;
      this.#transport?.onmessage?.(message);
    } catch {
      // A log line may quote a message.
    }
  }

  #stopFlood(): void {
    this.#flooded = true;
    this.#worker.stdout.destroy();
    this.#worker.stop();
  }
}
