import type { Shortened } from "../journal/events.ts";
import type { Exchange } from "../providers/provider.ts";
import { cutText } from "./feedback.ts";

/** Enough to show what a call was about, and whether it worked. */
const LEAST_KEPT_BYTES = 256;
const NOTICE = "[It was shortened to fit your context window. The call is done: do not repeat a write.]";
/** What cutting adds to a result, at most. */
const NOTICE_BYTES = NOTICE.length + 64;

/** The history as the model is sent it. `firstTurn` is the turn of its first reply. */
export function shortenedHistory(
  history: readonly Exchange[],
  firstTurn: number,
  shortenings: readonly Shortened[],
): readonly Exchange[] {
  if (shortenings.length === 0) return history;
  const kept: Record<string, number> = Object.assign({}, ...shortenings.map(({ kept_bytes }) => kept_bytes));
  const edits = shortenings.map(({ turn, kept_bytes }) => ({
    after: Math.min(...Object.keys(kept_bytes).map((call) => Number.parseInt(call, 10))),
    before: turn,
  }));
  return history.map((exchange, index) => {
    const turn = firstTurn + index;
    const results = exchange.results.map((result, position) => {
      const bytes = kept[`${turn}.${position}`];
      return bytes === undefined
        ? result
        : { ...result, content: `${cutText(result.content, bytes)}\n${NOTICE}` };
    });
    return {
      ...exchange,
      results,
      followsEdit: exchange.followsEdit || edits.some(({ after, before }) => after < turn && turn < before),
    };
  });
}

/**
 * Chooses how many bytes to keep of which results, by call, oldest first. Old results are cut until `wantedBytes`
 * are saved. The newest, which the model has yet to read, give only what is still missing of `neededBytes`.
 */
export function chooseCuts(
  sent: readonly Exchange[],
  firstTurn: number,
  { neededBytes, wantedBytes }: { neededBytes: number; wantedBytes: number },
): Record<string, number> {
  const results = sent.flatMap((exchange, index) =>
    exchange.results.map(({ content }, position) => ({
      call: `${firstTurn + index}.${position}`,
      spareBytes: Buffer.byteLength(content) - LEAST_KEPT_BYTES - NOTICE_BYTES,
      isNewest: index === sent.length - 1,
    })),
  );
  const cuttable = results.filter(({ spareBytes }) => spareBytes > 0);
  const cuts: Record<string, number> = {};
  let savedBytes = 0;
  for (const { call, spareBytes } of cuttable.filter(({ isNewest }) => !isNewest)) {
    if (savedBytes >= wantedBytes) break;
    cuts[call] = LEAST_KEPT_BYTES;
    savedBytes += spareBytes;
  }
  if (savedBytes >= neededBytes) return cuts;
  const newest = cuttable.filter(({ isNewest }) => isNewest);
  const allSpareBytes = newest.reduce((sum, { spareBytes }) => sum + spareBytes, 0);
  const keptShare = Math.max(0, 1 - (neededBytes - savedBytes) / allSpareBytes);
  for (const { call, spareBytes } of newest)
    cuts[call] = LEAST_KEPT_BYTES + Math.floor(spareBytes * keptShare);
  return cuts;
}
