// V8's settings are the whole process's, so only `up` changes them, and the library never does.
import { setFlagsFromString } from "node:v8";

export function tuneEngineForLoading(): void {
  // By default V8 optimises Cedar's parser and validator, which run once, at a cost of 40 MB and half a second.
  setFlagsFromString("--wasm-tiering-budget=30000000");
}

export function tuneEngineForServing(): void {
  // V8's own budget again, for Cedar's evaluator.
  setFlagsFromString("--wasm-tiering-budget=1800000");
  // On a host with much memory, V8 lets the heap grow to four times what is live.
  setFlagsFromString("--heap-growing-percent=120");
}
