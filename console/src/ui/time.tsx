import type { VNode } from "preact";
import { Cell, useCell } from "../cell.ts";
import { formatDate, formatRelative } from "../format.ts";

export const now = new Cell(Date.now());
setInterval(() => now.set(Date.now()), 1000);

export function Time({ at }: { at: string }): VNode {
  const ms = Date.parse(at);
  return (
    <time dateTime={at} title={formatDate(ms)}>
      {formatRelative(ms, useCell(now))}
    </time>
  );
}
