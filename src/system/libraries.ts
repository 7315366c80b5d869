import { createRequire } from "node:module";

// Loading is synchronous, and most projects need none of these, so they are required on first use.
const require = createRequire(import.meta.url);

export const re2js = (): typeof import("re2js") => require("re2js");
export const ajv = (): typeof import("ajv") => require("ajv");
export const ajv2019 = (): typeof import("ajv/dist/2019.js") => require("ajv/dist/2019.js");
export const ajv2020 = (): typeof import("ajv/dist/2020.js") => require("ajv/dist/2020.js");
