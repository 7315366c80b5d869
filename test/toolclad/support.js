import { expect } from "vitest";
import { loadTools } from "../../src/toolclad/load-tools.ts";
import { prepareCall } from "../../src/toolclad/prepare-call.ts";

const source = (file, text) => (text === undefined ? undefined : { file, text });

/** Loads a manifest whose `[tool]` table goes on with `rest`, which starts at line 5. */
export function load(rest, { types, scope, mcpServers } = {}) {
  const text = `[tool]\nname = "probe"\nversion = "1"\ndescription = "A probe."\n${rest}`;
  return loadTools({
    manifests: [source("tools/probe.clad.toml", text)],
    types: source("toolclad.toml", types),
    scope: source("scope/scope.toml", scope),
    mcpServers,
  });
}

export function toolOf(rest, shared) {
  const { tools, diagnostics } = load(rest, shared);
  expect(diagnostics.filter(({ severity }) => severity === "error")).toEqual([]);
  return tools[0];
}

export function callOf(tool, input) {
  const prepared = prepareCall(tool, input);
  expect(prepared.errors).toBeUndefined();
  return prepared.call;
}

/** The code of each refused field. */
export function refusalsOf(tool, input) {
  return Object.fromEntries((prepareCall(tool, input).errors ?? []).map(({ field, code }) => [field, code]));
}
