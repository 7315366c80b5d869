import { expect, test } from "vitest";
import { startModel } from "../../support/peers.js";
import { commandTool, createProject, httpTool, PERMIT_ALL } from "../../support/project.js";
import { sekisho, up } from "../../support/sekisho.js";
import { routesTo } from "./support.js";

const check = ({ dir }, env) => sekisho(["check", "--json", "--project", dir], { env });
const withCode = ({ json }, code) => json.problems.filter((problem) => problem.code === code);

test("check tells enforced rules from prompt text, and lists the rules and limits that are not enforced", async () => {
  const project = await createProject({
    files: {
      "agents/clerk.symbi": `agent clerk(body: JSON) {
  privacy = "strict"
  policy guard {
    deny: refund if body.frozen
    deny: "network_access"
  }
  with timeout = 30000 {}
}`,
      "policies/main.cedar": PERMIT_ALL,
      ...httpTool("refund", "https://pay.example.com/refund"),
    },
  });
  const refused = await check(project);
  expect(withCode(refused, "enforcement")[0].message).toMatch(
    /Enforced: timeout, allow and deny.*Only prompt text: privacy/,
  );
  expect(withCode(refused, "timeout_unit")).toMatchObject([
    { line: 7, message: expect.stringContaining("30s") },
  ]);
  expect(refused.code).toBe(1);
  expect(withCode(refused, "unenforced")).toMatchObject([
    {
      file: "agents/clerk.symbi",
      line: 5,
      severity: "error",
      message: expect.stringContaining("accept_unenforced"),
    },
  ]);
  await expect(up(project)).rejects.toThrow("agents/clerk.symbi:5: error [unenforced]");

  project.deploy({
    settings: { agents: { clerk: { accept_unenforced: true } }, sandbox: { tier: "none" } },
    files: commandTool("today", ["date"]),
  });
  const accepted = await check(project);
  expect([accepted.code, withCode(accepted, "unenforced")]).toMatchObject([
    0,
    [{ line: 5, severity: "warning" }],
  ]);
  expect(withCode(accepted, "limit_unenforced")[0]).toMatchObject({
    file: "sekisho.toml",
    message: expect.stringContaining("tmp_mb is not enforced"),
  });
});

test("an agent whose sandbox is absent is refused before inference, and the others still run", async () => {
  const model = await startModel([{ text: "Hello." }]);
  const project = await createProject({
    settings: { http: routesTo("runner", "talker"), agents: { talker: { tools: [] } } },
    files: {
      "agents/all.symbi": "agent runner() {}\nagent talker() {}\n",
      "policies/main.cedar": PERMIT_ALL,
      ...commandTool("today", ["date"]),
    },
  });
  const env = { ...model.env, PATH: "" };
  expect(withCode(await check(project, env), "sandbox_unavailable")).toMatchObject([
    { line: 1, message: expect.stringContaining("apt-get install bubblewrap") },
  ]);
  const server = await up(project, { env });
  expect((await server.call()).body).toMatchObject({ code: "agent_unavailable", effects: "none" });
  expect(model.requests).toEqual([]);
  expect((await server.call({}, { path: "/webhook/talker" })).body.response).toBe("Hello.");
});
