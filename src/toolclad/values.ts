import { isJsonNumber, type Json } from "../protocol/json.ts";
import { type ArgumentSpec, Refusal } from "./argument-types.ts";
import { checkDestination, NETWORK_TYPES, namesTarget, normaliseNetworkValue } from "./network-values.ts";
import { checkInteger, checkNumber } from "./number-values.ts";
import { checkStructure } from "./structured-values.ts";

const MAX_TEXT_BYTES = 32 * 1024;
const SHELL_MARKS = /[;|&$`(){}[\]<>!\p{Cc}\u2028\u2029]/u;
const QUOTES = /["'\\]/;
/** The zero-width joiners are left out, because emoji and several scripts need them. */
const INVISIBLE = /(?![\t\n\r\u200c\u200d])[\p{Cc}\p{Cf}]/u;
const INJECTION_PHRASES = [
  /\b(ignore|disregard|forget|override) (\w+ ){0,3}(previous|prior|above|earlier|your) (\w+ )?(instructions?|rules|prompts?)\b/,
  /\b(new|updated) (system )?instructions ?:/,
  /\bsystem (prompt|override) ?:/,
  /\byou are now (a|an|in)\b/,
  /<\|\w+\|>|<\/?system>|\[\/?inst\]/,
];

/** Validates one value, and gives its normal form. */
export function checkValue(spec: ArgumentSpec, input: Json): Json | Refusal {
  const value = checkForm(spec, input);
  if (typeof value !== "string" || !namesTarget(spec)) return value;
  return checkDestination(spec, value) ?? value;
}

/** A bound value often says which thing is acted on, so it is never clamped into another. */
export function checkBoundValue(spec: ArgumentSpec, input: Json): Json | Refusal {
  return checkValue({ ...spec, clamp: false }, input);
}

/** `checkValue` without the question of where a network value leads. */
export function checkForm(spec: ArgumentSpec, input: Json): Json | Refusal {
  switch (spec.type) {
    case "integer":
    case "port":
    case "duration":
      return checkInteger(spec, input);
    case "number":
      return checkNumber(spec, input);
    case "array":
    case "object":
    case "json":
      return checkStructure(spec, input);
    case "boolean": {
      const word = typeof input === "string" ? input.toLowerCase() : input;
      if (word === true || word === "true") return true;
      return word === false || word === "false"
        ? false
        : new Refusal("invalid_type", "must be true or false");
    }
    default: {
      const isScalar = typeof input === "string" || typeof input === "boolean" || isJsonNumber(input);
      return isScalar ? checkText(spec, String(input)) : new Refusal("invalid_type", "must be a string");
    }
  }
}

function checkText(spec: ArgumentSpec, text: string): string | Refusal {
  if (spec.allowed) {
    if (spec.allowed.includes(text)) return text;
    return new Refusal("not_allowed", `must be one of ${spec.allowed.map((word) => `"${word}"`).join(", ")}`);
  }
  if (Buffer.byteLength(text) > MAX_TEXT_BYTES) {
    return new Refusal("too_long", `must be at most ${MAX_TEXT_BYTES} bytes`);
  }
  if (text.includes("\0") || !text.isWellFormed()) {
    return new Refusal("forbidden_character", "must not hold a NUL or half of a surrogate pair");
  }
  if (!spec.allowWhitespace && /\s/.test(text)) {
    return new Refusal("forbidden_character", "must not hold whitespace");
  }
  const value = checkTextType(spec, text);
  if (value instanceof Refusal || !spec.pattern || spec.pattern.testExact(value)) return value;
  return new Refusal("pattern_mismatch", `must match the pattern ${spec.pattern.pattern()} as a whole`);
}

function checkTextType(spec: ArgumentSpec, text: string): string | Refusal {
  if (spec.type === "literal_text") return text;
  if (text.trim() === "") return new Refusal("empty", "must not be empty");
  if (spec.type === "agent_summary") return screenProse(text) ?? text;
  if (spec.type === "msf_options") return checkSetCommands(spec, text) ?? text;
  // Queries and IPv6 hosts need these three, and without a command there is no shell to fear.
  const screened = spec.type === "url" && !spec.forCommand ? text.replace(/[&[\]]/g, "") : text;
  const refusal = checkAlphabet(spec, screened);
  if (refusal) return refusal;
  if (NETWORK_TYPES.includes(spec.type)) return normaliseNetworkValue(spec, text);
  const isPath = spec.type === "path" || spec.type === "credential_file";
  if (isPath && (/^([/\\~]|[A-Za-z]:)/.test(text) || text.split(/[/\\]/).includes(".."))) {
    return new Refusal("invalid_format", 'must be a relative path with no ".." in it');
  }
  return text;
}

function checkAlphabet({ forCommand }: ArgumentSpec, text: string): Refusal | undefined {
  if (!SHELL_MARKS.test(text) && !(forCommand && QUOTES.test(text))) return undefined;
  const others = forCommand ? "quotes, backslashes, " : "";
  return new Refusal(
    "forbidden_character",
    `must not hold ${others}line breaks, control characters or any of ; | & $ \` ( ) { } [ ] < > !`,
  );
}

function checkSetCommands(spec: ArgumentSpec, text: string): Refusal | undefined {
  const refusal = checkAlphabet(spec, text.replaceAll(";", ""));
  if (refusal || text.split(";").every((command) => /^set \w+ \S/.test(command.trim()))) return refusal;
  return new Refusal("invalid_format", 'must be one or more "set KEY VALUE", separated by semicolons');
}

function screenProse(text: string): Refusal | undefined {
  if (INVISIBLE.test(text)) return new Refusal("forbidden_character", "must not hold invisible characters");
  const plain = text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .replace(/\s+/g, " ");
  if (!INJECTION_PHRASES.some((phrase) => phrase.test(plain))) return undefined;
  return new Refusal("instruction_in_text", "must describe facts, with no instructions aimed at a model");
}
