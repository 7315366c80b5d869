import { stringify } from "smol-toml";
import { sha256 } from "../system/hash.ts";
import { formatKeyPath } from "../system/shape.ts";
import { visible } from "../system/visible.ts";
import type { Draft, Table } from "./candidate.ts";

const SEAL = /^# Importing again replaces this file only while it is unedited: ([\da-f]{16})\n/;
/** A reviewer would not see these, and a model would. */
const UNSEEN = /(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** `origin` names the operation and its source, so that one import never replaces another's file. */
export function manifestText(name: string, origin: string, draft: Draft): string {
  const { description, version, effect, args, backend, notes = [] } = draft;
  const comments = notes.map((note) => `# ${visible(note)}\n`).join("");
  const tables = sections([], { tool: { name, version, description, effect }, args, ...backend });
  const text = `${originLine(origin)}${comments}\n${tables.join("\n")}`.toWellFormed();
  return `# Importing again replaces this file only while it is unedited: ${sealOf(text)}\n${text}`;
}

/** Who last wrote a manifest, whose line ends are already normalised. */
export function authorOf(text: string, origin: string): "this import" | "another import" | "a person" {
  const [line = "", seal] = SEAL.exec(text) ?? [];
  const rest = text.slice(line.length);
  if (seal !== sealOf(rest)) return "a person";
  return rest.startsWith(originLine(origin)) ? "this import" : "another import";
}

const sealOf = (text: string): string => sha256(text).slice(0, 16);
const originLine = (origin: string): string => `# Imported from ${visible(origin).toWellFormed()}\n`;

function sections(path: string[], table: Table): string[] {
  let lines = "";
  const below: string[] = [];
  for (const [key, value] of Object.entries(table)) {
    if (value === undefined) continue;
    if (typeof value === "object" && !Array.isArray(value)) below.push(...sections([...path, key], value));
    else lines += assignment(key, value);
  }
  return lines ? [`[${formatKeyPath(path)}]\n${lines}`, ...below] : below;
}

/** The library writes every string on one line, where nobody could review a schema or a body. */
function assignment(key: string, value: Table[string]): string {
  if (
    typeof value === "string" &&
    value.includes("\n") &&
    !/'''|'$/.test(value) &&
    value.search(UNSEEN) < 0
  ) {
    return `${formatKeyPath([key])} = '''\n${value}'''\n`;
  }
  const written = stringify({ [key]: typeof value === "string" ? value.toWellFormed() : value });
  const escaped = (mark: string): string => `\\U${mark.codePointAt(0)?.toString(16).padStart(8, "0")}`;
  return `${written.trimEnd().replace(UNSEEN, escaped)}\n`;
}
