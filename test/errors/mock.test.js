import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { startErrorMock } from "sekisho/testing";
import { expect, test } from "vitest";
import { PROBLEM_CODES } from "../../src/problems/catalogue.ts";
import { onCleanup } from "../support/cleanup.js";
import { send } from "../support/http.js";
import { createChecker } from "../support/openapi.js";
import { COMMAND, sekisho } from "../support/sekisho.js";
import { expectWellFormed, mockOf, serve } from "./support.js";

test("plays its script one step a request, repeats the last, and a demand uses no step", async () => {
  const mock = await mockOf("html", { reply: "failed", reason: "timeout", effects: "applied" }, "empty");
  expect((await send(mock.url)).headers["content-type"]).toMatch(/^text\/html/);
  expect((await send(`${mock.url}/mock/rate_limited?retry_after_seconds=7`)).headers["retry-after"]).toBe(
    "7",
  );
  await expect(send(`${mock.url}/mock/drop`)).rejects.toThrow("socket hang up");
  const failed = await send(`${mock.url}/webhook`, { method: "POST", body: "{}" });
  expect(failed.body).toMatchObject({
    status: "failed",
    reason: "timeout",
    fault: "operator",
    effects: "applied",
  });
  expectWellFormed(failed);
  expect([await send(mock.url), await send(mock.url)]).toMatchObject(
    Array(2).fill({ status: 500, text: "" }),
  );
  expect(mock.requests[3]).toMatchObject({ method: "POST", url: "/webhook", body: "{}", reply: "failed" });
});

test("its successes are those that the real server documents", async () => {
  const mismatchOf = await createChecker((await (await serve()).api("/openapi.json")).body);
  const mock = await mockOf("accepted", "completed");
  for (const status of [202, 200]) {
    const reply = await send(mock.url, {
      method: "POST",
      headers: { "idempotency-key": crypto.randomUUID() },
    });
    expect([reply.status, mismatchOf("ingress", "POST", "/webhook", reply)]).toEqual([status, undefined]);
  }
});

test.each([
  ["rate_limted", 'Did you mean "rate_limited"?'],
  ["constructor", "no reply of that name"],
  ["unauthorized?retry_after_seconds=3", "takes only effects"],
  ["rate_limited?retry_after_seconds=soon", "must be a whole number"],
  ["failed?reason=boredom", "must be one of policy_denied"],
])("refuses the step %s, in a script and on demand", async (step, message) => {
  await expect(startErrorMock({ script: ["completed", step] })).rejects.toThrow(message);
  const { body } = await send(`${(await mockOf()).url}/mock/${step}`);
  expect(body).toMatchObject({ code: "not_found", detail: expect.stringContaining(message) });
});

test("the command serves on loopback with no project, and stops on SIGTERM", async () => {
  const child = spawn(process.execPath, [COMMAND, "mock", "--port", "0", "queue_full", "completed"]);
  onCleanup(() => child.kill("SIGKILL"));
  const [line] = await once(createInterface({ input: child.stdout }), "line");
  const { url } = JSON.parse(line);
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect([(await send(url)).status, (await send(url)).status]).toEqual([503, 200]);
  child.kill("SIGTERM");
  expect(await once(child, "close")).toEqual([0, null]);
});

test("the command lists its replies, and names a wrong step", async () => {
  const [listed, wrong] = await Promise.all([sekisho(["mock", "--json"]), sekisho(["mock", "htm"])]);
  expect(listed.json.map(({ name }) => name)).toEqual(expect.arrayContaining([...PROBLEM_CODES, "drop"]));
  expect(wrong).toMatchObject({ code: 1, stderr: expect.stringMatching(/Step 1 .* "html"/) });
});
