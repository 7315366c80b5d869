import type { RunInput } from "../gate/run-log.ts";
import { JsonText } from "../protocol/json.ts";
import { endOfValue, parseStoredJson } from "../protocol/parse-json.ts";
import { checkedBody } from "../store/blob.ts";
import { heavyJob, INLINE_BYTES } from "../system/pool/heavy-job.ts";

const OPENING = '{"payload":';

export const endOfPayload = heavyJob(
  "run/stored-input#endOfPayload",
  (text: string) => endOfValue(text, OPENING.length),
  // Skipping over a value costs far less than reading it.
  (text) => text.length / 16,
);

/** Opens a stored input, but for a large payload, which stays text. It throws as `openBlob` does. */
export function openInput(hash: string, body: string | null): Promise<RunInput> {
  return parseInput(checkedBody(hash, body));
}

export async function parseInput(text: string): Promise<RunInput> {
  if (text.length <= INLINE_BYTES || !text.startsWith(OPENING)) return parseStoredJson(text);
  const end = await endOfPayload(text);
  const rest = parseStoredJson<RunInput>(`${OPENING}null${text.slice(end)}`);
  return { ...rest, payload: new JsonText(text.slice(OPENING.length, end)) };
}
