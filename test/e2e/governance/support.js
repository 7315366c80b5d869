import { readFileSync } from "node:fs";
import { startModel } from "../../support/peers.js";

/** A model that makes the calls that its prompt lists, one a turn, and then answers with their results. */
export function startObedientModel(options) {
  return startModel(({ user, turn, calls }) => {
    const [name, input] = JSON.parse(user)[turn] ?? [];
    if (name) return { calls: [{ name, input }], opaque: `thought ${turn}` };
    return { text: `[${calls.map(({ result }) => result).join(",")}]` };
  }, options);
}

/** The request that makes that model call each `[tool, arguments]`. */
export const orders = (...calls) => ({ prompt: JSON.stringify(calls) });

/** What that model was told of each call. */
export function resultsOf({ body }) {
  if (body.status !== "completed") throw new Error(`The run did not complete: ${JSON.stringify(body)}`);
  return JSON.parse(body.response);
}

/** For a test that starts the command several times, one after another, on a busy machine. */
export const SEVERAL_STARTS = { timeout: 150_000 };

export function eventsOf({ body: { audit } }, type) {
  return readFileSync(audit.path, "utf8")
    .trimEnd()
    .split("\n")
    .flatMap((line) => JSON.parse(line).payload.events)
    .filter((event) => event.type === type);
}

/** Serves each agent at `/webhook/<name>`, and the first at `/webhook` too. */
export function routesTo(...agents) {
  return {
    agent: agents[0],
    routing_rules: agents.map((agent) => ({ path_prefix: `/webhook/${agent}`, agent })),
  };
}

/** A manifest from `commandTool` or `httpTool`, with more tables. */
export function extended(files, change) {
  const [[file, manifest]] = Object.entries(files);
  const tables = Object.entries(change).map(([table, keys]) => [table, { ...manifest[table], ...keys }]);
  return { [file]: { ...manifest, ...Object.fromEntries(tables) } };
}

export const shellTool = (name, script, tool = {}) => ({
  [`tools/${name}.clad.toml`]: {
    tool: { name, version: "1.0.0", description: `The ${name} tool.`, allow_interpreter: true, ...tool },
    command: { exec: ["sh", "-c", script] },
  },
});
