import { expect, test } from "vitest";
import { readPages } from "../../src/cli/pages.ts";

test.each([
  { stored: 0, enough: undefined, read: 0 },
  { stored: 400, enough: undefined, read: 400 },
  { stored: 450, enough: undefined, read: 450 },
  { stored: 450, enough: 199, read: 200 },
  // A row past the limit is how a command knows that there are more.
  { stored: 450, enough: 200, read: 400 },
])("of $stored rows, with a limit of $enough, a command reads $read", async ({ stored, enough, read }) => {
  const rows = Array.from({ length: stored }, (_, at) => ({ id: at + 1 }));
  const page = async ({ cursor = 0, limit }) => rows.slice(cursor, cursor + limit);
  expect(await readPages(page, enough)).toEqual(rows.slice(0, read));
});
