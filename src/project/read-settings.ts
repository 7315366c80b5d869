import { z } from "zod";
import type { SourceText } from "../protocol/diagnostic.ts";
import { isJsonObject } from "../protocol/json.ts";
import { checkShape } from "../system/shape.ts";
import { readToml } from "../system/toml.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import type { ProjectFiles } from "./files.ts";
import type { Findings, Place } from "./findings.ts";
import { type Settings, settingsSchema } from "./settings.ts";
import { fromSymbiont } from "./symbiont-settings.ts";

export type Table = Record<string, unknown>;

interface SettingsFile {
  /** Absent where they have errors. */
  settings?: Settings;
  placeOf(path: KeyPath): Place;
}

const OWN_FILE = "sekisho.toml";

/** Reads the settings file, if there is one. `overrides` replace its keys, table by table. */
export function readSettings(files: ProjectFiles, overrides: Table, findings: Findings): SettingsFile {
  const source = files.read(OWN_FILE) ?? files.read("symbiont.toml") ?? files.read("symbi.toml");
  if (source) return readFile(source, overrides, findings);
  const place = { file: OWN_FILE, line: 1 };
  const { value, faults } = checkShape(merge({}, overrides), settingsSchema);
  for (const { code, message } of faults) findings.error(place, code, message);
  return { settings: value, placeOf: () => place };
}

function readFile(source: SourceText, overrides: Table, findings: Findings): SettingsFile {
  const ignored: string[] = [];
  const translate = (document: Table): Table =>
    source.file === OWN_FILE ? document : fromSymbiont(document, ignored);
  const schema = z.preprocess((document) => merge(translate(document as Table), overrides), settingsSchema);
  const { value, diagnostics, lineOf } = readToml(source, schema);
  findings.add(diagnostics);
  if (ignored.length > 0) {
    const message = `Sekisho does not use these keys: ${ignored.join(", ")}. Write a ${OWN_FILE} to replace this file.`;
    findings.warn({ file: source.file, line: 1 }, "ignored_keys", message);
  }
  return { settings: value, placeOf: (path) => ({ file: source.file, line: lineOf(path) }) };
}

function merge(base: Table, overrides: Table): Table {
  const merged = { ...base };
  for (const [key, value] of Object.entries(overrides)) {
    if (value === undefined) continue;
    const below = merged[key] ?? {};
    merged[key] = isJsonObject(value) ? (isJsonObject(below) ? merge(below, value) : below) : value;
  }
  return merged;
}
