import { createRequire } from "node:module";

// Loading is synchronous, and most projects need neither of these, so they are required on first use.
const require = createRequire(import.meta.url);

export const re2js = (): typeof import("re2js") => require("re2js");
export const ajv = (): typeof import("ajv") => require("ajv");
