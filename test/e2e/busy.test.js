import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { Keyring } from "../../src/journal/keys.ts";
import { verifyJournal } from "../../src/journal/verify.ts";
import { latch, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { until } from "../support/until.js";

test("a busy server gives each run its own decision, signatures and copy", async () => {
  const held = latch();
  const service = await startService();
  const model = await startModel(async ({ user, turn }) => {
    if (user === "hold") return held.opened;
    return turn === 0 ? { calls: [{ name: "refund", input: { amount: Number(user) } }] } : { text: user };
  });
  const amounts = Array.from({ length: 40 }, (_, index) => index + 1);
  const isAllowed = (amount) => amount % 3 !== 0;
  const project = await createProject({
    settings: { http: { concurrency: 64 } },
    files: {
      ...httpTool("refund", service.url, { amount: "integer" }),
      "policies/main.cedar": `${PERMIT_ALL}forbid (principal, action == Action::"tool_call::refund", resource)
        when { [${amounts.filter((amount) => !isAllowed(amount))}].contains(context.invocation.arguments.amount) };`,
    },
  });
  const server = await up(project, { env: model.env });
  const holders = Array.from({ length: 8 }, () => server.call({ prompt: "hold" }));
  if (availableParallelism() > 1)
    await until(() => server.logs.some(({ msg }) => msg.includes("thread for small jobs")));

  const replies = await Promise.all(amounts.map((amount) => server.call({ prompt: String(amount) })));
  expect(replies.map(({ body }) => [body.response, body.tool_runs[0].outcome])).toEqual(
    amounts.map((amount) => [String(amount), isAllowed(amount) ? "success" : "refused"]),
  );
  expect(service.requests.map(({ body }) => JSON.parse(body).amount).sort((a, b) => a - b)).toEqual(
    amounts.filter(isAllowed),
  );
  for (const { path, run_id, public_key } of replies.map(({ body }) => body.audit)) {
    const verified = verifyJournal(readFileSync(path, "utf8"), run_id, new Keyring([public_key]), "all");
    expect(verified.payloads.at(-1).events.at(-1).type).toBe("terminated");
  }
  held.open({ text: "Done." });
  await Promise.all(holders);
  expect(await server.stop()).toBe(0);
  expect(server.logs.filter(({ level }) => level !== "info")).toEqual([]);
});
