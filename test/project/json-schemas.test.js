import { readdirSync, readFileSync } from "node:fs";
import Ajv from "ajv";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { FILE_KINDS, jsonSchemaOf } from "../../src/project/json-schemas.ts";

const ajv = new Ajv({ strict: false, validateFormats: false });
const faultsIn = (kind, text) => {
  const validate = ajv.getSchema(kind) ?? ajv.addSchema(jsonSchemaOf(FILE_KINDS[kind]), kind).getSchema(kind);
  return validate(parse(text))
    ? []
    : validate.errors.map(({ instancePath, keyword }) => `${instancePath} ${keyword}`);
};

test.each(Object.keys(FILE_KINDS))("the %s schema takes every example's files", (kind) => {
  const pattern = new RegExp(`^[^/]+/${FILE_KINDS[kind].pattern.replace("*", "[^/]+")}$`);
  const files = readdirSync("examples", { recursive: true }).filter((file) => pattern.test(file));
  expect(files.length).toBeGreaterThan(1);
  for (const file of files)
    expect(faultsIn(kind, readFileSync(`examples/${file}`, "utf8")), file).toEqual([]);
});

test("the schemas take one item for a list, and refuse what the loader refuses", () => {
  const hook = '[[hooks]]\npath = "/in"\nprovider = "slack"\n';
  expect(faultsIn("settings", `${hook}secret = "a"\nthread = { key = ["$.a", ["$.b", "$.c"]] }`)).toEqual([]);
  expect(faultsIn("settings", `${hook}secret = ["a", "b"]\ntolerance = "5m"`)).toEqual([]);
  expect(faultsIn("settings", hook)).toEqual(["/hooks/0 required"]);
  expect(faultsIn("settings", "[http]\nprot = 1")).toEqual(["/http additionalProperties"]);
  expect(faultsIn("settings", '[agents.a]\nmode = "scrip"')).toEqual(["/agents/a/mode enum"]);
  const tool = '[tool]\nname = "a"\nversion = "1"\ndescription = "A."\n';
  expect(faultsIn("tool", `${tool}effect = "reads"`)).toEqual(["/tool/effect enum"]);
});
