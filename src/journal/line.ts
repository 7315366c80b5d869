import { stringifyJson } from "../protocol/json.ts";
import type { JournalEvent, LinePayload } from "./events.ts";
import { keyIdOf } from "./keys.ts";

export const FIRST_PREVIOUS_HASH = "0".repeat(64);
export const LINE_START = '{"payload":';
const LINE_END = /^,"signature":"([A-Za-z0-9+/]{86}==)"\}$/;
const LINE_END_LENGTH = ',"signature":""}'.length + 88;

/** Where the next line of a journal goes. */
export interface ChainHead {
  sequence: number;
  previousHash: string;
}

/** The text that a line's signature covers. */
export function payloadText(
  publicKey: string,
  runId: string,
  head: ChainHead,
  events: JournalEvent[],
  atMs: number,
): string {
  return stringifyJson({
    version: 1,
    run_id: runId,
    key_id: keyIdOf(publicKey),
    sequence: head.sequence,
    previous_hash: head.previousHash,
    timestamp: new Date(atMs).toISOString(),
    events,
  } satisfies LinePayload);
}

/** A signed line, with its newline. */
export function joinLine(payload: string, signature: string): string {
  return `${LINE_START}${payload},"signature":"${signature}"}\n`;
}

/** Cuts a line, without its newline, by position: the signed bytes are never serialised a second time. */
export function splitLine(line: string): { payload: string; signature: string } | undefined {
  const signature = LINE_END.exec(line.slice(-LINE_END_LENGTH))?.[1];
  if (!signature || !line.startsWith(LINE_START)) return undefined;
  return { payload: line.slice(LINE_START.length, -LINE_END_LENGTH), signature };
}
