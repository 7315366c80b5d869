// Reads one page of an MCP server's list of tools.
import { canonicalJson, isJsonObject, type JsonObject, memberOf } from "../protocol/json.ts";
import { sha256 } from "../system/hash.ts";
import { roughBytes } from "../system/large-json.ts";
import { heavyJob, INLINE_BYTES } from "../system/pool/heavy-job.ts";
import { type Answer, responseIn } from "./mcp-link.ts";

/** A tool as its server lists it. */
export interface ListedTool {
  definition: JsonObject;
  /** The hash of its description and input schema, as a manifest pins it. */
  pin: string;
}

export interface Page {
  tools: ListedTool[];
  /** Absent on the last page. */
  cursor?: string;
}

const LARGEST_DEFINITION_BYTES = 4 * INLINE_BYTES;

/** Undefined where the answer is no list. */
export function readPage(answer: Answer, name?: string): Page | undefined {
  const result = responseIn(answer)?.result;
  const [definitions, cursor] = [memberOf(result, "tools"), memberOf(result, "nextCursor")];
  if (!Array.isArray(definitions)) return undefined;
  const tools = definitions
    .filter(isJsonObject)
    .filter((each) => (name === undefined ? typeof each.name === "string" : each.name === name))
    .map((definition) => ({ definition, pin: pinOf(definition) }));
  return { tools, cursor: typeof cursor === "string" && cursor !== "" ? cursor : undefined };
}

/** The page with only the tool that a call needs. Of a huge definition, only the pin reaches the main thread. */
export const searchPage = heavyJob(
  "tools/mcp-list#searchPage",
  (answer: Answer, name: string): Page | undefined => {
    const page = readPage(answer, name);
    const tool = page?.tools.at(-1);
    if (tool && roughBytes(tool.definition) > LARGEST_DEFINITION_BYTES) tool.definition = { name };
    return page && { tools: tool ? [tool] : [], cursor: page.cursor };
  },
  (...[answer]) => answer.text.length,
);

function pinOf({ description = null, inputSchema = null }: JsonObject): string {
  return `sha256:${sha256(canonicalJson({ description, inputSchema }))}`;
}
