import { CATALOGUE, type ProblemCode } from "../problems/catalogue.ts";
import type { Attempt } from "../problems/render.ts";
import { stringifyJson } from "../protocol/json.ts";
import { SetupError } from "../system/setup-error.ts";
import { visible } from "../system/visible.ts";

export interface CommonOptions {
  project: string;
  json?: boolean;
}

export function printJson(value: unknown): void {
  console.log(stringifyJson(value, 2).split("\n").map(visible).join("\n"));
}

export function printTable(headings: string[], rows: string[][]): void {
  const lines = [headings, ...rows].map((cells) => cells.map(visible));
  const widths = headings.map((_, at) =>
    lines.reduce((most, cells) => Math.max(most, cells[at]?.length ?? 0), 0),
  );
  const pad = (cells: string[]): string => cells.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join("  ");
  console.log(lines.map((cells) => pad(cells).trimEnd()).join("\n"));
}

/** Where the catalogue's advice is for a caller over HTTP. Whoever runs a command is the operator. */
const ADVICE: Partial<Record<ProblemCode, string>> = {
  not_found: "Check what you typed, and --project.",
  unavailable: "Read the servers' logs.",
  forbidden: "Have an operator who may decide it, in the console or through the API.",
  queue_full: "Run this again once the queue has drained, or raise its limits.",
  agent_unavailable: "Put that agent back, then run this again.",
  audit_mismatch: "Find out what changed the store, by comparing it with a backup.",
};

/** The value of an operator's action, or its failure as the command's error. */
export function unwrap<Value>(attempt: Attempt<Value>): Value {
  if (attempt.ok) return attempt.value;
  const { code, detail, errors } = attempt.failure;
  const heading = code === "reload_refused" ? detail : "Nothing was changed. Correct these fields:";
  const lines = errors
    ? [heading, ...errors.map(({ message }) => `  ${message}`)]
    : [
        `${detail}${code === "unavailable" ? "" : " Nothing was changed."} ${ADVICE[code] ?? CATALOGUE[code].nextAction}`,
      ];
  throw new SetupError(`[${code}] ${lines.map(visible).join("\n")}`);
}

/** Turns the system's refusal of a file into a cause and a fix. Any other error is given back as it is. */
export function fileError(error: unknown, cause: string, fix: string): unknown {
  const { code, syscall } = error as NodeJS.ErrnoException;
  return syscall ? new SetupError(`${cause} (${code}). ${fix}`) : error;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}
