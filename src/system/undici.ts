import { createRequire } from "node:module";
import type * as Undici from "undici";

let loaded: typeof Undici | undefined;

/** Call it at the first request, so that a command which makes none does not pay for it. */
export function loadUndici(): typeof Undici {
  // Where the process has no global dispatcher yet, undici installs its own, which the `fetch` of a library
  // user's program would then use. Touching any part of Node's `fetch` has Node install its own first.
  if (!loaded) new Headers();
  return loadUndiciInOwnProcess();
}

/** For a process that is only Sekisho's, which so need not load Node's `fetch` too. */
export function loadUndiciInOwnProcess(): typeof Undici {
  loaded ??= createRequire(import.meta.url)("undici") as typeof Undici;
  return loaded;
}
