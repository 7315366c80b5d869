import { createRequire } from "node:module";

// Loading is synchronous, and most projects need none of these, so they are required on first use.
const require = createRequire(import.meta.url);

export const re2js = (): typeof import("re2js") => require("re2js");
export const ajv = (): typeof import("ajv") => require("ajv");
export const jsonP3 = (): typeof import("json-p3") => require("json-p3");
