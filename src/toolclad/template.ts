import { type JsonObject, memberOf } from "../protocol/json.ts";
import { plainText, type Style, styledText } from "./styles.ts";

/** What is known only at dispatch, and so stays a placeholder in `resolved`. */
type LateValue =
  | { kind: "secret"; name: string }
  | { kind: "runtime"; name: "_scan_id" | "_output_file" | "_evidence_dir" | "_idempotency_key" };

export type Placeholder = { kind: "argument"; name: string; fallback?: string; style?: Style } | LateValue;

/** Text is cut into pieces once, at load, so that a value is never searched for placeholders. */
export type Template = (string | Placeholder)[];

/** Gives a late value. Without one, rendering shows the placeholder instead. */
export type Fill = (value: LateValue) => string;

export const IDEMPOTENCY_KEY = { kind: "runtime", name: "_idempotency_key" } satisfies LateValue;

const PLACEHOLDER = /\{(_secret:[\w./-]+|[A-Za-z_][\w-]*)\}/g;

/** Cuts `text` at each `{name}` that `lookUp` knows. Other braces are literal. */
export function parseTemplate(
  text: string,
  lookUp: (name: string) => string | Placeholder | undefined,
): Template {
  const pieces: Template = [];
  let end = 0;
  for (const match of text.matchAll(PLACEHOLDER)) {
    const piece = lookUp(match[1] ?? "");
    if (piece === undefined) continue;
    pieces.push(text.slice(end, match.index), piece);
    end = match.index + match[0].length;
  }
  return [...pieces, text.slice(end)].filter((piece) => piece !== "");
}

export function secretPlaceholder(name: string): LateValue | undefined {
  return name.startsWith("_secret:") ? { kind: "secret", name: name.slice("_secret:".length) } : undefined;
}

export function keyPlaceholder(name: string): LateValue | undefined {
  return name === IDEMPOTENCY_KEY.name ? IDEMPOTENCY_KEY : undefined;
}

export function placeholdersIn(templates: readonly Template[]): Placeholder[] {
  return templates.flat().filter((piece) => typeof piece !== "string");
}

/** An argument as text. One that was left out is empty. */
export function argumentText(args: JsonObject, name: string): string {
  const value = memberOf(args, name);
  return value === undefined ? "" : plainText(value);
}

export function render(
  template: Template,
  args: JsonObject,
  fill?: Fill,
  encode: (text: string) => string = (text) => text,
): string {
  let text = "";
  for (const piece of template) {
    if (typeof piece === "string") text += piece;
    else if (piece.kind === "argument") {
      const value = memberOf(args, piece.name);
      text += value === undefined ? encode(piece.fallback ?? "") : styledText(value, piece.style, encode);
    } else if (fill) text += encode(fill(piece));
    else text += placeholderText(piece);
  }
  return text;
}

export function placeholderText({ kind, name }: LateValue): string {
  return kind === "secret" ? `{_secret:${name}}` : `{${name}}`;
}
