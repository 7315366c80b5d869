import type { RE2JS } from "re2js";
import { type Json, numberFromDigits } from "../protocol/json.ts";
import { sampleOf } from "./argument-schema.ts";
import { type ArgumentSpec, factsOf, Refusal } from "./argument-types.ts";
import { checkValue } from "./values.ts";

const examples = new WeakMap<ArgumentSpec, Json>();

/** A value that passes, or null where there is none to offer, as when the scope allows nothing. */
export function exampleOf(spec: ArgumentSpec): Json {
  if (!examples.has(spec)) {
    const passes = (value: Json): boolean => value !== "" && !(checkValue(spec, value) instanceof Refusal);
    examples.set(spec, candidates(spec).find(passes) ?? null);
  }
  return examples.get(spec) ?? null;
}

function candidates(spec: ArgumentSpec): Json[] {
  const inScope = (spec.scope?.allowed ?? []).flatMap(({ kind, text }) => {
    const host = kind === "subdomains" ? `www.${text}` : (text.split("/")[0] ?? text);
    return [host, text];
  });
  return [
    spec.default ?? "",
    ...(spec.allowed ?? []),
    spec.schema ? sampleOf({ type: spec.type, ...spec.schema.json }) : "",
    factsOf(spec.type).example,
    ...[spec.min, spec.max].flatMap((bound) => (bound === undefined ? [] : numberFromDigits(String(bound)))),
    ...inScope,
    ...["example.com", ...inScope].map((host) => `${spec.schemes[0]}://${host}/`),
    (spec.pattern && shortestMatch(spec.pattern)) ?? "",
  ];
}

/** The part of a compiled RE2 program that is read here. */
interface Program {
  start: number;
  inst: {
    op: number;
    out: number;
    arg: number;
    runes?: ArrayLike<number>;
    matchRune(rune: number): boolean;
  }[];
}

const OP = { alt: 1, altMatch: 2, fail: 5, match: 6, firstRune: 8 };
const PREFERRED_RUNES = Array.from("a1A0_.:/@ -", (character) => character.charCodeAt(0));

/** Walks the pattern's program breadth first to the nearest match that is not empty. */
function shortestMatch(pattern: RE2JS): string | undefined {
  const { start, inst }: Program = pattern.re2().prog;
  const queue = [{ at: start, text: "" }];
  const seen = new Set<string>();
  for (const { at, text } of queue) {
    const step = inst[at];
    const state = `${at} ${text === ""}`;
    if (!step || step.op === OP.fail || seen.has(state)) continue;
    seen.add(state);
    if (step.op === OP.match) {
      if (text) return text;
    } else if (step.op >= OP.firstRune) {
      const rune = PREFERRED_RUNES.find((preferred) => step.matchRune(preferred)) ?? step.runes?.[0];
      if (rune !== undefined) queue.push({ at: step.out, text: text + String.fromCodePoint(rune) });
    } else {
      queue.push({ at: step.out, text });
      if (step.op === OP.alt || step.op === OP.altMatch) queue.push({ at: step.arg, text });
    }
  }
  return undefined;
}
