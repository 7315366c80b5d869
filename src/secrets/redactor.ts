import { isJsonNumber, isJsonObject, type Json, type JsonObject } from "../protocol/json.ts";
import { compileMatcher, type Span } from "./matcher.ts";
import { partsOf } from "./parts.ts";
import { spellingsOf } from "./spellings.ts";

/** A shorter secret would match ordinary text, so it is not redacted. */
export const MIN_REDACTED_LENGTH = 6;

const MARK = "[REDACTED]";
const PROBE_LENGTH = 12;
const NO_SPANS: readonly Span[] = [];

export interface Redactor {
  text(text: string): string;
  /** Covers strings, member names and the digits of numbers. Returns `value` itself where nothing matched. */
  json(value: Json): Json;
}

type Redact = (text: string) => string;

export function createRedactor(secrets: Iterable<string>): Redactor {
  const patterns = patternsOf(secrets);
  if (patterns.size === 0) return { text: (text) => text, json: (value) => value };
  const probe = compileProbe(patterns);
  let findSpans: ((text: string) => Span[]) | undefined;
  return redactorOf((text) => {
    if (text.length < MIN_REDACTED_LENGTH || !probe.test(text)) return NO_SPANS;
    findSpans ??= compileMatcher(patterns);
    return findSpans(text);
  });
}

/** Every text that would give one of `secrets` away. */
export function patternsOf(secrets: Iterable<string>): Set<string> {
  // A header or a shell drops the space around a value, so the trimmed form is a secret too.
  const known = [...secrets].flatMap((secret) => [secret, secret.trim(), ...partsOf(secret.trim())]);
  const long = new Set(known.filter((secret) => secret.length >= MIN_REDACTED_LENGTH));
  return new Set([...long].flatMap(spellingsOf));
}

/** Replaces whatever `findSpans` finds. Spans that overlap get one mark. */
export function redactorOf(findSpans: (text: string) => readonly Span[]): Redactor {
  const holdsSecret = (text: string): boolean => findSpans(text).length > 0;
  const redact: Redact = (text) => {
    let redacted = "";
    let position = 0;
    for (const { start, end } of findSpans(text).toSorted((left, right) => left.start - right.start)) {
      if (start >= position) redacted += text.slice(position, start) + MARK;
      position = Math.max(position, end);
    }
    return redacted + text.slice(position);
  };
  return { text: redact, json: (value) => (anyText(value, holdsSecret) ? redactJson(value, redact) : value) };
}

/** Clears most text at native speed. Its alternatives are short literals, so the work per character is bounded. */
function compileProbe(patterns: Set<string>): RegExp {
  const beginnings = new Set(Array.from(patterns, (pattern) => pattern.slice(0, PROBE_LENGTH)));
  return new RegExp(Array.from(beginnings, (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"));
}

/** Nearly every value is clean, and this finds that out without copying any of it. */
function anyText(value: Json, holds: (text: string) => boolean): boolean {
  if (typeof value === "string") return holds(value);
  if (isJsonNumber(value)) return holds(String(value));
  if (Array.isArray(value)) return value.some((item) => anyText(item, holds));
  return (
    isJsonObject(value) &&
    Object.keys(value).some((name) => holds(name) || anyText(value[name] as Json, holds))
  );
}

function redactJson(value: Json, redact: Redact): Json {
  if (typeof value === "string") return redact(value);
  if (isJsonNumber(value)) {
    const digits = String(value);
    const redacted = redact(digits);
    return redacted === digits ? value : redacted;
  }
  if (isJsonObject(value)) return redactObject(value, redact);
  if (!Array.isArray(value)) return value;
  const items = value.map((item) => redactJson(item, redact));
  return items.every((item, index) => item === value[index]) ? value : items;
}

function redactObject(object: JsonObject, redact: Redact): JsonObject {
  const members = Object.entries(object);
  let changed = false;
  let renamed: Set<string> | undefined;
  let serial = 1;
  for (const member of members) {
    const [name, value] = member;
    const redactedName = redact(name);
    if (redactedName !== name) {
      // Two names may redact to the same text, and neither member may be lost.
      renamed ??= new Set();
      member[0] = redactedName;
      while (renamed.has(member[0]) || Object.hasOwn(object, member[0]))
        member[0] = `${redactedName}#${++serial}`;
      renamed.add(member[0]);
    }
    member[1] = redactJson(value, redact);
    changed ||= member[0] !== name || member[1] !== value;
  }
  return changed ? Object.fromEntries(members) : object;
}
