// Cuts what an MCP server sends into messages, and keeps large ones away from the SDK, which parses on this thread.
import { setImmediate } from "node:timers/promises";
import { roughBytes } from "../system/large-json.ts";
import { heavyJob, INLINE_BYTES } from "../system/pool/heavy-job.ts";

const WORK_BETWEEN_PAUSES_MS = 10;
const LARGEST_OUTLINED_BYTES = 4096;

/** Gives each line to `take`, and lets other work run between them. A line ends in LF, CR or both. */
export async function forEachLine(
  chunks: AsyncIterable<Uint8Array>,
  take: (line: string) => Promise<void> | undefined,
): Promise<void> {
  const decoder = new TextDecoder();
  let begun = "";
  let endedInReturn = false;
  let pausedAt = performance.now();
  for await (const chunk of chunks) {
    const text = decoder.decode(chunk, { stream: true });
    const lines = text.slice(endedInReturn && text.startsWith("\n") ? 1 : 0).split(/\r\n?|\n/);
    endedInReturn = text.endsWith("\r");
    lines[0] = begun + lines[0];
    begun = lines.pop() as string;
    for (const line of lines) {
      const taking = take(line);
      if (taking) await taking;
      if (performance.now() - pausedAt < WORK_BETWEEN_PAUSES_MS) continue;
      await setImmediate();
      pausedAt = performance.now();
    }
  }
  if (begun) await take(begun);
}

/** The message itself if it is small. Otherwise the same with its large parts emptied, or "" if it is no JSON. */
export const outlineOf = heavyJob(
  "tools/mcp-framing#outlineOf",
  (text: string): string => {
    if (text.length <= INLINE_BYTES) return text;
    try {
      return JSON.stringify(outline(JSON.parse(text), 2));
    } catch {
      return "";
    }
  },
  (text) => text.length,
);

/** A message's `result` or `error` keeps its small members, such as `isError` and `code`. */
function outline(value: unknown, levels: number): unknown {
  if (roughBytes(value, LARGEST_OUTLINED_BYTES) <= LARGEST_OUTLINED_BYTES) return value;
  if (typeof value === "string") return "[too long to show]";
  if (Array.isArray(value)) return levels === 2 ? value.slice(0, 16).map((item) => outline(item, 2)) : [];
  const members = levels > 0 ? Object.entries(value as object).slice(0, 16) : [];
  return Object.fromEntries(members.map(([name, member]) => [name, outline(member, levels - 1)]));
}
