// A result that is too long for a model is kept whole with its run, and the model can read it in pieces.

import { nameOfKept, READ_CUT_RESULT, type Reading } from "../gate/reading.ts";
import type { Outcome } from "../journal/events.ts";
import type { RunState } from "../journal/run-state.ts";
import { type Json, type JsonText, stringifyJson } from "../protocol/json.ts";
import type { ToolSchema } from "../providers/provider.ts";
import { blobOf } from "../store/blob.ts";
import { sha256 } from "../system/hash.ts";
import { roughBytes } from "../system/large-json.ts";
import { heavyJob } from "../system/pool/heavy-job.ts";
import type { Run } from "./context.ts";
import { cutText } from "./feedback.ts";
import { briefingOf, type Stored, stored } from "./prompt.ts";

const MAX_KEPT_BYTES = 32 * 1024 * 1024;
/** OpenAI takes no more, so the reader must not be the one that passes this. */
const MOST_TOOLS = 128;
const LONGEST_CHARACTER_BYTES = 4;

const READER: ToolSchema = {
  name: READ_CUT_RESULT,
  description: "Reads more of a tool result that ends in [cut: …]. Use it only as that result says.",
  parameters: {
    type: "object",
    properties: { result: { type: "string" }, offset: { type: "integer" } },
    required: ["result", "offset"],
  },
};

const withReader = new WeakMap<object, Stored<ToolSchema[]>>();
/** A model reads one result many times in a row, so each run remembers the last that it opened. */
const lastOpened = new WeakMap<Run, { hash: string; bytes: Buffer }>();

/**
 * The tools of the conversation that begins at `turn`. The reader is there from the start, because providers sign
 * their replies over the list. For the same reason, a conversation that began without it stays so.
 */
export function offeredTools(
  { agent, log }: Run,
  turn: number,
): { tools: Stored<ToolSchema[]>; offers_reading?: true } {
  const { tools } = briefingOf(agent);
  const earlier = log.state.conversations.get(turn);
  const hasPlace = tools.value.length !== MOST_TOOLS && !agent.toolbox.tools.has(READ_CUT_RESULT);
  if (agent.tools.size === 0 || !hasPlace || (earlier && !earlier.offers_reading)) return { tools };
  const extended = withReader.get(tools) ?? stored([...tools.value, READER]);
  withReader.set(tools, extended);
  return { tools: extended, offers_reading: true };
}

/** What the journal holds of the result of call `id`. The whole is stored in the same step, if a model can read it. */
export async function fitResult(
  { log }: Run,
  id: string,
  output: Json | JsonText,
  maxBytes: number,
): Promise<Pick<Outcome & { result: "ok" }, "content" | "cut">> {
  const room = isForReader(log.state, id) ? MAX_KEPT_BYTES - keptBytes(log.state) : 0;
  const { content, cut, blob } = await cutResult(output, maxBytes, room);
  if (!cut || !blob) return cut ? { content, cut } : { content };
  log.keep(blob, "own");
  const shownBytes = Buffer.byteLength(content.slice(0, content.lastIndexOf("\n")));
  return { content: `${content}\n${howToReadOn(blob.hash, shownBytes)}`, cut: { ...cut, kept: blob.hash } };
}

/** The whole is made a blob only where it fits `room`. */
export const cutResult = heavyJob(
  "run/cut-results#cutResult",
  (output: Json | JsonText, maxBytes: number, room: number) => {
    const whole = stringifyJson(output);
    const bytes = Buffer.byteLength(whole);
    if (bytes <= maxBytes) return { content: whole };
    const cut = { bytes, sha256: sha256(whole) };
    return { content: cutText(whole, maxBytes), cut, blob: bytes <= room ? blobOf(whole) : undefined };
  },
  // Writing and hashing text costs less than parsing it.
  (...[output]) => roughBytes(output) / 8,
);

/** From the character that holds byte `offset`, as many whole characters as fit. */
export async function readPiece(run: Run, { kept, offset }: Reading, maxBytes: number): Promise<string> {
  const bytes = await open(run, kept);
  const start = characterStart(bytes, offset);
  const end = characterStart(
    bytes,
    Math.min(bytes.length, start + Math.max(maxBytes, LONGEST_CHARACTER_BYTES)),
  );
  const piece = bytes.toString("utf8", start, end);
  const place = `bytes ${start} to ${end} of ${bytes.length}`;
  return end < bytes.length
    ? `${piece}\n[cut: ${place}]\n${howToReadOn(kept, end)}`
    : `${piece}\n[end: ${place}]`;
}

function howToReadOn(hash: string, offset: number): string {
  return `[For more, call ${READ_CUT_RESULT} with ${JSON.stringify({ result: nameOfKept(hash), offset })}]`;
}

/** A call that is made now belongs to the latest conversation, unless a script or a confirmation made it. */
function isForReader({ conversations, replies }: RunState, id: string): boolean {
  const turn = /^(\d+)\.\d+$/.exec(id)?.[1];
  return replies.has(Number(turn)) && [...conversations.values()].at(-1)?.offers_reading === true;
}

function keptBytes({ calls }: RunState): number {
  let sum = 0;
  for (const { outcome } of calls.values())
    if (outcome?.result === "ok" && outcome.cut?.kept) sum += outcome.cut.bytes;
  return sum;
}

async function open(run: Run, hash: string): Promise<Buffer> {
  const last = lastOpened.get(run);
  if (last?.hash === hash) return last.bytes;
  // The result may be waiting to be stored with the next line.
  await run.log.commit();
  const bytes = Buffer.from(await run.log.read<string>(hash));
  lastOpened.set(run, { hash, bytes });
  return bytes;
}

function characterStart(bytes: Buffer, index: number): number {
  let start = index;
  while (((bytes[start] ?? 0) & 0b1100_0000) === 0b1000_0000) start--;
  return start;
}
