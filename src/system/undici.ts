import { createRequire } from "node:module";
import type * as Undici from "undici";

/** These modules load in a quarter of the time of undici's index, which also sets a global dispatcher. */
export function loadUndici(): Pick<typeof Undici, "Agent" | "Pool" | "buildConnector"> {
  const require = createRequire(import.meta.url);
  return {
    Agent: require("undici/lib/dispatcher/agent.js"),
    Pool: require("undici/lib/dispatcher/pool.js"),
    buildConnector: require("undici/lib/core/connect.js"),
  };
}
