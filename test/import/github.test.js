// GitHub's own description, judged by a validator that shares no code with the importer.
import { existsSync, readFileSync } from "node:fs";
import Ajv from "ajv";
import { beforeAll, describe, expect, test } from "vitest";
import { examineTools } from "../../src/project/examine-tools.ts";
import { temporaryFolder } from "../support/project.js";
import { sekisho } from "../support/sekisho.js";
import { requestOf } from "./descriptions.js";

const FILE = process.env.GITHUB_OPENAPI ?? "";
const ADVICE =
  "npm install --prefix DIR @octokit/openapi, then set GITHUB_OPENAPI to its generated/api.github.com.json";
const suite = existsSync(FILE) ? describe : describe.skip;

suite(existsSync(FILE) ? "GitHub's description" : `GitHub's description (it is absent; ${ADVICE})`, () => {
  let description;
  let operations;
  let report;
  let loaded;

  beforeAll(async () => {
    description = JSON.parse(readFileSync(FILE, "utf8"));
    operations = Object.entries(description.paths).flatMap(([path, item]) =>
      Object.entries(item).map(([method, operation]) => ({
        path,
        method: method.toUpperCase(),
        ...operation,
      })),
    );
    const project = temporaryFolder();
    const command = [
      "tools",
      "import",
      "openapi",
      FILE,
      "--secret",
      "github",
      "--project",
      project,
      "--json",
    ];
    report = (await sekisho(command, { env: { NODE_OPTIONS: "--max-old-space-size=768" } })).json;
    loaded = examineTools(project);
  }, 240_000);

  const resolved = (value) =>
    value?.$ref
      ? value.$ref
          .split("/")
          .slice(1)
          .reduce((part, name) => part[name], description)
      : value;

  test("at least 95% of its operations import and load, and the rest have reasons", () => {
    const ids = [...report.imported, ...report.skipped].map(({ id }) => id);
    expect(ids.sort()).toEqual(operations.map(({ operationId }) => operationId).sort());
    expect(loaded.errors).toEqual([]);
    expect(loaded.tools.map(({ name }) => name).sort()).toEqual(
      report.imported.map(({ name }) => name).sort(),
    );
    expect(loaded.tools.length / operations.length).toBeGreaterThanOrEqual(0.95);
    for (const { reason } of report.skipped) expect(reason).toMatch(/^Its? .+\.$/);
    for (const { plan, effect } of loaded.tools)
      expect(effect).toBe(plan.method === "GET" ? "read" : "write");
  });

  /** A value for a parameter, from the description alone. */
  function sampleOf(written) {
    const schema = resolved(written);
    if (schema.oneOf) return sampleOf(schema.oneOf.at(-1));
    if (schema.type === "array") return [sampleOf(schema.items)];
    if (schema.type === "integer") return schema.minimum ?? 1;
    if (schema.type === "boolean") return true;
    return schema.enum?.[0] ?? (schema.pattern || schema.minLength > 5 ? undefined : "a b/&");
  }

  test("the requests for its own examples fit it, and lose nothing", () => {
    // The validator takes a 3.0 schema as it is, but for `nullable` with no `type`.
    const withoutLooseNullable = (_, value) =>
      value?.nullable !== undefined && !value.type ? { ...value, nullable: undefined } : value;
    const usable = (value) => JSON.parse(JSON.stringify(value, withoutLooseNullable));
    const options = { strict: false, validateFormats: false, validateSchema: false, unicodeRegExp: false };
    const [exact, fromText] = [new Ajv(options), new Ajv({ ...options, coerceTypes: "array" })];
    for (const ajv of [exact, fromText])
      ajv.addSchema(usable({ components: { schemas: description.components.schemas } }), "github");
    const validators = new Map();
    const fits = (ajv, schema, value) => {
      const text = JSON.stringify(usable(schema)).replaceAll('"$ref":"#', '"$ref":"github#');
      if (!validators.has(text)) validators.set(text, ajv.compile(JSON.parse(text)));
      return validators.get(text)(value);
    };
    const tools = new Map(loaded.tools.map((tool) => [tool.name, tool]));
    const toolOf = new Map(report.imported.map(({ id, name }) => [id, tools.get(name)]));
    const checked = { requests: 0, bodies: 0 };

    for (const { operationId, method, path, parameters = [], requestBody } of operations) {
      const tool = toolOf.get(operationId);
      const content = resolved(requestBody)?.content["application/json"];
      const example = resolved(Object.values(content?.examples ?? {})[0])?.value;
      if (!tool || (requestBody && !(content && example && fits(exact, content.schema, example)))) continue;
      const given = parameters.map(resolved).map((each) => ({ ...each, value: sampleOf(each.schema) }));
      if (given.some(({ required, value }) => required && value === undefined)) continue;
      const sent = given.filter(({ value }) => value !== undefined);
      const isWhole = tool.plan.body?.omittedWith || Array.isArray(example);
      const members = isWhole ? [["body", example]] : Object.entries(example ?? {});
      // Some examples hold members that their schema never names, or a null that would erase a field.
      const args = Object.fromEntries(sent.map(({ name, value }) => [name, value]));
      const expected = {};
      for (const [name, value] of members) {
        const argument = name in args ? `body_${name}` : name;
        if (!tool.specs.has(argument)) {
          expect(resolved(content.schema).properties ?? {}, operationId).not.toHaveProperty([name]);
        } else if (value !== null || tool.specs.get(argument).required) {
          args[argument] = value;
          expected[name] = value;
        }
      }

      const request = requestOf(tool, args);
      expect
        .soft(request, operationId)
        .toMatchObject({ method, headers: { authorization: "Bearer {_secret:github}" } });
      if (request.refused) continue;
      const url = new URL(request.url);
      const inPath = new RegExp(`^${path.replaceAll(".", "\\.").replace(/\{([^}]+)\}/g, "([^/]+)")}$`)
        .exec(url.pathname)
        .slice(1);
      const variables = [...path.matchAll(/\{([^}]+)\}/g)].map(([, name]) => name);
      expect(url.origin).toBe("https://api.github.com");
      for (const { name, in: place, schema, value } of sent) {
        const texts =
          place === "path"
            ? [decodeURIComponent(inPath[variables.indexOf(name)])]
            : url.searchParams.getAll(name);
        expect.soft(texts, `${operationId} ${name}`).toEqual([String(value)]);
        if (!resolved(schema).oneOf)
          expect.soft(fits(fromText, schema, texts[0]), `${operationId} ${name}`).toBe(true);
      }
      checked.requests++;
      if (!requestBody) continue;
      const body = JSON.parse(request.body);
      expect.soft(body, operationId).toEqual(isWhole ? example : expected);
      expect.soft(fits(exact, content.schema, body), operationId).toBe(true);
      checked.bodies++;
    }
    expect(checked.requests).toBeGreaterThan(1000);
    expect(checked.bodies).toBeGreaterThan(250);
  });
});
