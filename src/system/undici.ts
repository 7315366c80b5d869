import { createRequire } from "node:module";
import type * as Undici from "undici";

/** Call it at the first request, so that startup does not pay for it. */
export function loadUndici(): typeof Undici {
  // Where the process has no global dispatcher yet, undici installs its own, which the `fetch` of a library
  // user's program would then use. Touching any part of Node's `fetch` has Node install its own first.
  new Headers();
  return createRequire(import.meta.url)("undici");
}
