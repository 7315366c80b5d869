import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { diagram, PAGE_PATH } from "../../scripts/states-diagram.js";

test("the manual's state diagram is what npm run docs:states writes", () => {
  expect(readFileSync(PAGE_PATH, "utf8")).toContain(diagram);
});

test("only the table's own statements write a run's state", () => {
  const source = new URL("../../src/", import.meta.url);
  const writesState = /INSERT INTO invocations|UPDATE invocations SET (\$\{|(?:(?!WHERE)[^`"])*\bstate =)/;
  const writers = readdirSync(source, { recursive: true }).filter(
    (file) => file.endsWith(".ts") && writesState.test(readFileSync(new URL(file, source), "utf8")),
  );
  // A batch does two of the table's transitions for many runs, and test/store holds it to the same result.
  expect(writers.sort()).toEqual(["store/operations/transition.ts", "store/postgres/batches.ts"]);
});
