import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { LOST_AMOUNT, openShop, refund } from "../support/operator.js";
import { sekisho } from "../support/sekisho.js";

test("prune keeps the evidence of each old run that stays, and removes what lies between them", async () => {
  const { server, project } = await openShop();
  const now = Date.now();
  const daysAgo = (days) => now - days * 86_400_000;
  const unresolvedOn = [8, 6, 4, 2];
  const database = new DatabaseSync(join(project.dir, ".sekisho/store.db"), { timeout: 30_000 });
  const backdate = database.prepare("UPDATE invocations SET created_at = ?, settled_at = ? WHERE key = ?");
  for (const day of unresolvedOn)
    backdate.run(daysAgo(day), daysAgo(day), (await server.call(refund(LOST_AMOUNT))).key);
  database.close();
  const days = [9, 8, 7, 6, 5, 4, 3, 2, 1];
  const evidenceOf = (day) =>
    join(project.dir, ".sekisho/evidence/refund", `${Math.floor(daysAgo(day) / 1000)}-${"a".repeat(32)}`);
  for (const day of days) mkdirSync(evidenceOf(day), { recursive: true });

  expect((await sekisho(["prune", "--older-than", "12h", "--project", project.dir])).code).toBe(0);
  expect(days.filter((day) => existsSync(evidenceOf(day)))).toEqual(unresolvedOn);
});
