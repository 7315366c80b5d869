import type { Client, Tool } from "@modelcontextprotocol/client";
import { z } from "zod";
import { canonicalJson, isJsonObject, type JsonObject, memberOf } from "../protocol/json.ts";
import type { TraceContext } from "../protocol/trace-context.ts";
import { sha256 } from "../system/hash.ts";
import { type Answer, type Breakage, type McpLink, responseIn, type Sdk, type Terms } from "./mcp-link.ts";

/** A tool as its server lists it. */
export interface ListedTool {
  definition: JsonObject;
  /** The hash of its description and input schema, as a manifest pins it. */
  pin: string;
}

const REVISION = "2026-07-28";
/** How a server that has no `initialize` turns it away. */
const NO_SUCH_HANDSHAKE = new Set([400, 404, 405, 422]);
/** A signal ends each request, so the SDK's own timeout must never come first. */
const NEVER_MS = 2 ** 31 - 1;
const MAX_LIST_BYTES = 16 * 1024 * 1024;
const MAX_LIST_PAGES = 1000;
/** Not every server says when its tools change, so no list is believed for longer. */
const LIST_LASTS_MS = 1000;
/** A session in steady use is never idle for long, and whatever either side leaks for each call would add up. */
const MAX_CALLS = 10_000;

/** A conversation with one server, for one call at a time. Where a method rejects, `close` says why. */
export class McpSession {
  readonly #link: McpLink;
  readonly #sdk: Sdk;
  #client: Client | undefined;
  #listed: { tools: Map<string, ListedTool>; atMs: number } | undefined;
  #changes = 0;
  #calls = 0;
  #closing: Promise<Breakage | undefined> | undefined;

  constructor(link: McpLink, sdk: Sdk) {
    this.#link = link;
    this.#sdk = sdk;
  }

  get isOpen(): boolean {
    return this.#link.isOpen && this.#calls < MAX_CALLS;
  }

  /** Shakes hands, unless that is done. The 2025 way comes first, since some servers exit on any other. */
  async open(signal: AbortSignal): Promise<void> {
    if (this.#client) return;
    this.#link.setTerms({ maxBytes: MAX_LIST_BYTES });
    try {
      await this.#connect("legacy", signal);
    } catch (error) {
      const { ProtocolError, SdkHttpError } = this.#sdk;
      const isTurnedAway = error instanceof SdkHttpError && NO_SUCH_HANDSHAKE.has(error.status);
      if (!isTurnedAway && !(error instanceof ProtocolError)) throw error;
      await this.#connect({ pin: REVISION }, signal);
    }
  }

  /** The server's tools of this moment, by name. */
  async tools(signal: AbortSignal): Promise<ReadonlyMap<string, ListedTool>> {
    const listed = this.#listed;
    if (listed && this.#link.hearsNotices && performance.now() - listed.atMs < LIST_LASTS_MS)
      return listed.tools;
    this.#link.setTerms({ maxBytes: MAX_LIST_BYTES });
    const changes = this.#changes;
    const tools = new Map<string, ListedTool>();
    let params = {};
    for (let page = 0; page < MAX_LIST_PAGES; page++) {
      // The SDK's own `listTools` refuses the whole list for one tool's odd schema.
      await this.#client?.request({ method: "tools/list", params }, z.unknown(), until(signal));
      const answer = this.#link.answer();
      const result = answer && responseIn(answer)?.result;
      const [definitions, cursor] = [memberOf(result, "tools"), memberOf(result, "nextCursor")];
      if (!Array.isArray(definitions)) break;
      for (const definition of definitions.filter(isJsonObject)) {
        if (typeof definition.name === "string")
          tools.set(definition.name, { definition, pin: pinOf(definition) });
      }
      if (typeof cursor !== "string" || cursor === "") {
        if (changes === this.#changes) this.#listed = { tools, atMs: performance.now() };
        return tools;
      }
      params = { cursor };
    }
    throw new Error("The list of tools cannot be read.");
  }

  /** Over HTTP, the 2026 revision repeats in headers the arguments that a tool's schema marks. */
  async prepareHeaders(signal: AbortSignal): Promise<void> {
    const mirrors = !this.#link.hearsNotices && this.#client?.getProtocolEra() === "modern";
    if (mirrors && !this.#listed) await this.tools(signal);
  }

  /** Sends the call once. */
  async call(
    params: { name: string; arguments: JsonObject; _meta?: TraceContext },
    terms: Terms,
    signal: AbortSignal,
  ): Promise<Answer | undefined> {
    const { name } = params;
    this.#calls++;
    this.#link.setTerms(terms);
    // Given a definition, the SDK never sends a call again. With no output schema, it leaves the result alone.
    const inputSchema = this.#listed?.tools.get(name)?.definition.inputSchema ?? { type: "object" };
    const toolDefinition = { name, inputSchema } as Tool;
    const options = { ...until(signal), toolDefinition, allowInputRequired: true };
    await this.#client?.callTool(params, options);
    return this.#link.answer();
  }

  close(atOnce = false): Promise<Breakage | undefined> {
    this.#closing ??= this.#link.close(atOnce);
    return this.#closing;
  }

  async #connect(mode: "legacy" | { pin: string }, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const client = new this.#sdk.Client({ name: "sekisho", version: "1" }, { versionNegotiation: { mode } });
    client.setNotificationHandler("notifications/tools/list_changed", () => {
      this.#listed = undefined;
      this.#changes++;
    });
    const transport = this.#link.newTransport();
    // Not every step of the SDK's handshake heeds the signal.
    const hangUp = (): void => void transport.close();
    signal.addEventListener("abort", hangUp);
    try {
      await client.connect(transport, until(signal));
      this.#client = client;
    } finally {
      signal.removeEventListener("abort", hangUp);
    }
  }
}

function until(signal: AbortSignal): { signal: AbortSignal; timeout: number } {
  return { signal, timeout: NEVER_MS };
}

function pinOf({ description = null, inputSchema = null }: JsonObject): string {
  return `sha256:${sha256(canonicalJson({ description, inputSchema }))}`;
}
