import type { Client, Tool } from "@modelcontextprotocol/client";
import { z } from "zod";
import type { JsonObject } from "../protocol/json.ts";
import type { TraceContext } from "../protocol/trace-context.ts";
import type { Answer, Breakage, McpLink, Sdk, Terms } from "./mcp-link.ts";
import { type ListedTool, type Page, readPage, searchPage } from "./mcp-list.ts";

/** A list of tools as it was sent, with what has been looked up in it. */
interface List {
  pages: Answer[];
  found: Map<string, ListedTool | undefined>;
  atMs: number;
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
  #listed: List | undefined;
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

  /** All of the server's tools. They are read on this thread, so this is for commands, and not for a server. */
  async tools(signal: AbortSignal): Promise<ListedTool[]> {
    const { tools } = await this.#list(readPage, signal);
    return [...new Map(tools.map((tool) => [tool.definition.name, tool])).values()];
  }

  /** The tool as the server lists it at this moment. */
  async tool(name: string, signal: AbortSignal): Promise<ListedTool | undefined> {
    const listed = this.#listed;
    if (listed && this.#link.hearsNotices && performance.now() - listed.atMs < LIST_LASTS_MS)
      return lookUp(listed, name, signal);
    const changes = this.#changes;
    const { pages, tools } = await this.#list((answer) => searchPage.until(signal, answer, name), signal);
    const found = new Map([[name, tools.at(-1)]]);
    if (changes === this.#changes) this.#listed = { pages, found, atMs: performance.now() };
    return tools.at(-1);
  }

  /** Over HTTP, the 2026 revision repeats in headers the arguments that a tool's schema marks. */
  async prepareHeaders(name: string, signal: AbortSignal): Promise<void> {
    const mirrors = !this.#link.hearsNotices && this.#client?.getProtocolEra() === "modern";
    if (mirrors) await (this.#listed ? lookUp(this.#listed, name, signal) : this.tool(name, signal));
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
    const inputSchema = this.#listed?.found.get(name)?.definition.inputSchema ?? { type: "object" };
    const toolDefinition = { name, inputSchema } as Tool;
    const options = { ...until(signal), toolDefinition, allowInputRequired: true };
    await this.#client?.callTool(params, options);
    return this.#link.answer();
  }

  close(atOnce = false): Promise<Breakage | undefined> {
    this.#closing ??= this.#link.close(atOnce);
    return this.#closing;
  }

  async #list(
    read: (answer: Answer) => Page | undefined | Promise<Page | undefined>,
    signal: AbortSignal,
  ): Promise<{ pages: Answer[]; tools: ListedTool[] }> {
    this.#link.setTerms({ maxBytes: MAX_LIST_BYTES });
    const pages: Answer[] = [];
    const tools: ListedTool[][] = [];
    for (let params = {}; pages.length < MAX_LIST_PAGES; ) {
      // The SDK's own `listTools` refuses the whole list for one tool's odd schema.
      await this.#client?.request({ method: "tools/list", params }, z.unknown(), until(signal));
      const answer = this.#link.answer();
      const page = answer && (await read(answer));
      if (!page) break;
      pages.push(answer);
      tools.push(page.tools);
      if (page.cursor === undefined) return { pages, tools: tools.flat() };
      params = { cursor: page.cursor };
    }
    throw new Error("The list of tools cannot be read.");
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

async function lookUp(
  { pages, found }: List,
  name: string,
  signal: AbortSignal,
): Promise<ListedTool | undefined> {
  if (!found.has(name)) {
    let tool: ListedTool | undefined;
    for (const page of pages) tool = (await searchPage.until(signal, page, name))?.tools[0] ?? tool;
    found.set(name, tool);
  }
  return found.get(name);
}
