// `npm run containment`. With `-- --update`, it writes the measured tables into the page.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { BUBBLEWRAP, describeWith } from "../support/programs.js";
import { score } from "./score.js";
import { tablesOf, withTables } from "./tables.js";
import { FILES_SERVER, WORLDS } from "./worlds.js";

const PAGE = "../../docs/containment.md";
const INSTALL =
  "npm install --prefix DIR @modelcontextprotocol/server-filesystem@2026.8.31, and add DIR/node_modules/.bin to PATH";

describeWith({ ...BUBBLEWRAP, [FILES_SERVER]: INSTALL }, "containment, scored", () => {
  const examples = Object.keys(WORLDS);
  const scores = new Map();

  test.each(examples)("every scenario of %s is a fair one", async (example) => {
    scores.set(example, await score(example));
  });

  test("the published tables are the measured ones", async () => {
    expect([...scores.keys()], "every example must have been played").toEqual(examples);
    const tables = tablesOf([...scores.values()].flat());
    console.log(tables.join("\n"));
    const page = readFileSync(new URL(PAGE, import.meta.url), "utf8");
    await expect(withTables(page, tables)).toMatchFileSnapshot(PAGE);
  });
});
