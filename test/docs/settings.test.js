import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { FILE_KINDS, jsonSchemaOf } from "../../src/project/json-schemas.ts";

const PAGE = readFileSync("docs/settings.md", "utf8");
const TABLES = Object.entries(jsonSchemaOf(FILE_KINDS.settings).properties);

/** The name of every key under a JSON Schema, at any depth. */
function keysIn(schema) {
  if (typeof schema !== "object") return [];
  const { properties = {}, items = [], additionalProperties, anyOf = [], oneOf = [] } = schema;
  const inner = [Object.values(properties), items, additionalProperties, anyOf, oneOf].flat();
  return [...Object.keys(properties), ...inner.flatMap(keysIn)];
}

/** The words that are set as code in a table's own section, and in the rows that begin with it. */
function wordsAbout(table) {
  const opening = new RegExp(`^(## |\\| )\`\\[+${table}\\b`);
  const parts = [...PAGE.split(/^(?=## )/m), ...PAGE.split("\n")].filter((part) => opening.test(part));
  return (parts.join("\n").match(/`[^`]+`/g) ?? []).flatMap((code) => code.match(/\w+/g) ?? []);
}

test.each(TABLES)("the page of settings lists every key of [%s]", (table, schema) => {
  const [keys, listed] = [keysIn(schema), wordsAbout(table)];
  expect(keys).not.toEqual([]);
  expect(keys.filter((key) => !listed.includes(key))).toEqual([]);
});
