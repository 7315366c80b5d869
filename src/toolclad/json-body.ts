import { isJsonObject, type Json, type JsonObject } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { type ArgumentSpec, factsOf, isStructured } from "./argument-types.ts";
import { type Fill, type Placeholder, render, type Template } from "./template.ts";

/** A JSON template keeps its spacing. It is cut only where a member may have to be left out. */
export type JsonPart =
  | { kind: "text"; template: Template }
  /** A placeholder outside any string, which becomes a whole JSON value. */
  | { kind: "slot"; value: Placeholder; quoted: boolean }
  | { kind: "object"; members: Member[] };

/** What stands between two commas of an object. `omittedWith` is the argument that is its whole value. */
interface Member {
  parts: JsonPart[];
  omittedWith?: string;
}

export const NAME_IS_FIXED = "has a placeholder in the name of a field. Only values can be filled in.";
// Two Unicode noncharacters stand for placeholders while a template is read: one in a string, one outside.
const MARK = "\uFDD0";
const SLOT = "\uFDD1";
const STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const TOKEN = new RegExp(`${STRING}|[{}[\\],${SLOT}]|[^"{}[\\],${SLOT}]+`, "gs");
const WHOLE_VALUE = new RegExp(`${STRING}\\s*:\\s*(?:"${MARK}"|${SLOT})\\s*[,}]|`, "ys");

export function compileJson(
  template: Template,
  specs: ReadonlyMap<string, ArgumentSpec>,
  refuse: (rule: string) => void,
): JsonPart[] {
  let inString = false;
  let marked = "";
  for (const piece of template) {
    if (typeof piece !== "string") marked += inString ? MARK : SLOT;
    else {
      for (const [token] of piece.matchAll(/\\.|"/gs)) if (token === '"') inString = !inString;
      marked += piece.replace(/[\uFDD0\uFDD1]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);
    }
  }
  const parsed = parseJson(marked.replaceAll(SLOT, "null"));
  if (!parsed.ok) {
    refuse(`is not JSON (${parsed.message}). Correct it, or declare another Content-Type in http.headers.`);
  } else if (hasMarkedName(parsed.value)) refuse(NAME_IS_FIXED);
  const placeholders = template.filter((piece) => typeof piece !== "string");
  return parsed.ok ? partsOf(marked, placeholders, specs) : [];
}

function hasMarkedName(value: Json): boolean {
  if (Array.isArray(value)) return value.some(hasMarkedName);
  if (!isJsonObject(value)) return false;
  return Object.entries(value).some(([name, member]) => name.includes(MARK) || hasMarkedName(member));
}

/** Reads valid JSON in which each mark stands for the next of `placeholders`. */
function partsOf(
  marked: string,
  placeholders: Placeholder[],
  specs: ReadonlyMap<string, ArgumentSpec>,
): JsonPart[] {
  const tokens = marked.matchAll(TOKEN);
  const take = (): Placeholder => placeholders.shift() as Placeholder;
  /** Reads up to the comma or brace that ends a member, or to the end of the text. */
  const readMember = (): Member & { isLast: boolean } => {
    const member: Member = { parts: [] };
    let openLists = 0;
    for (let next = tokens.next(); !next.done; next = tokens.next()) {
      const { 0: token, index } = next.value;
      if (token === "}" || (token === "," && openLists === 0)) return { ...member, isLast: token === "}" };
      if (token === "[" || token === "]") openLists += token === "[" ? 1 : -1;
      WHOLE_VALUE.lastIndex = index;
      const [ahead] = placeholders;
      if (WHOLE_VALUE.exec(marked)?.[0] && ahead?.kind === "argument") member.omittedWith = ahead.name;
      if (token === "{") member.parts.push(readObject());
      else if (token === SLOT) member.parts.push(slotOf(take(), specs));
      else {
        const template = token
          .split(MARK)
          .flatMap((text, at): Template => (at > 0 ? [take(), text] : [text]));
        member.parts.push({ kind: "text", template });
      }
    }
    return { ...member, isLast: true };
  };
  const readObject = (): JsonPart => {
    const members = [readMember()];
    while (!members.at(-1)?.isLast) members.push(readMember());
    return { kind: "object", members };
  };
  return readMember().parts;
}

function slotOf(value: Placeholder, specs: ReadonlyMap<string, ArgumentSpec>): JsonPart {
  const spec = value.kind === "argument" ? specs.get(value.name) : undefined;
  if (spec && isStructured(spec.type))
    return { kind: "slot", value: { kind: "argument", name: spec.name, style: "json" }, quoted: false };
  return {
    kind: "slot",
    value,
    quoted: !spec || (factsOf(spec.type).kind === "string" && spec.type !== "number"),
  };
}

/** The arguments that are each the whole value of some member. */
export function omissibleArguments(parts: readonly JsonPart[]): string[] {
  return parts
    .flatMap((part) => (part.kind === "object" ? part.members : []))
    .flatMap(({ parts: inner, omittedWith }) => omittedWith ?? omissibleArguments(inner));
}

const escapeJson = (text: string): string => JSON.stringify(text).slice(1, -1);

export function renderJson(
  parts: readonly JsonPart[],
  args: JsonObject,
  fill: Fill | undefined,
  sendsOmitted: boolean,
): string {
  const isSent = ({ omittedWith }: Member): boolean =>
    sendsOmitted || omittedWith === undefined || Object.hasOwn(args, omittedWith);
  const renderPart = (part: JsonPart): string => {
    if (part.kind === "text") return render(part.template, args, fill, escapeJson);
    if (part.kind === "object") {
      const members = part.members.filter(isSent).map((member) => member.parts.map(renderPart).join(""));
      return `{${members.join(",")}}`;
    }
    if (part.value.kind === "argument" && !Object.hasOwn(args, part.value.name)) return "null";
    return render([part.value], args, fill, part.quoted ? JSON.stringify : undefined);
  };
  return parts.map(renderPart).join("");
}

/** Each template inside a string, with the name of the member whose value it is, as that is written. */
export function stringsIn(parts: readonly JsonPart[], name = ""): { name: string; template: Template }[] {
  return parts.flatMap((part) => {
    if (part.kind === "text") return { name, template: part.template };
    if (part.kind === "slot") return [];
    return part.members.flatMap((member) => {
      const texts = member.parts.map((inner) => (inner.kind === "text" ? String(inner.template[0]) : ""));
      return stringsIn(member.parts, texts.find((text) => text.startsWith('"'))?.slice(1, -1));
    });
  });
}
