import { createRequire } from "node:module";
import type * as CedarWasm from "@cedar-policy/cedar-wasm/nodejs";

interface Engine {
  cedar: typeof CedarWasm;
  /** The ids of the policy sets that this instance has preparsed. */
  preparsed: Set<string>;
}

let engine: Engine | undefined;

/**
 * Runs `work` on the process's Cedar instance, loaded at first use, and gives `undefined` if Cedar throws.
 * A throw skips the module's own cleanup and in time breaks valid calls too, so that instance is dropped.
 */
export function withCedar<Result>(work: (engine: Engine) => Result): Result | undefined {
  engine ??= { cedar: freshInstance(), preparsed: new Set() };
  try {
    return work(engine);
  } catch {
    engine = undefined;
    return undefined;
  }
}

function freshInstance(): typeof CedarWasm {
  const require = createRequire(import.meta.url);
  const path = require.resolve("@cedar-policy/cedar-wasm/nodejs");
  delete require.cache[path];
  return require(path);
}
