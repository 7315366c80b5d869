// Writes the manual's state diagram from the table of transitions. Run it with: npm run docs:states
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { TRANSITIONS } from "../dist/protocol/states.js";

export const PAGE_PATH = fileURLToPath(new URL("../docs/concepts.md", import.meta.url));

const arrows = Object.values(TRANSITIONS).flatMap(({ from, to, when }) =>
  (from.length > 0 ? from : ["[*]"]).map((state) => `  ${state} --> ${to}: ${when}`),
);
export const diagram = ["```mermaid", "stateDiagram-v2", ...arrows, "```"].join("\n");

if (process.argv[1] === fileURLToPath(import.meta.url))
  writeFileSync(PAGE_PATH, readFileSync(PAGE_PATH, "utf8").replace(/```mermaid[^`]*```/, diagram));
