import { expect, test } from "vitest";
import { GUARD_RULE } from "../../src/protocol/exposure-text.ts";
import { describeInBrowser, openConsole, shows } from "../console/browser.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";

const URL = "http://127.0.0.1:1/";
const SECRETS = { HOOK_SECRET: "a-long-enough-secret" };
const GUARD = { files: { "policies/contain.cedar": `@id("guard") ${GUARD_RULE}` } };
const MEETING =
  "from hook:tickets can tell the model to take private data from lookup and send it out through send";

function leakyProject() {
  return createProject({
    settings: {
      hooks: [{ name: "tickets", path: "/tickets", provider: "github", secret: "env://HOOK_SECRET" }],
    },
    files: {
      "policies/main.cedar": PERMIT_ALL,
      ...httpTool("lookup", URL, {}, { effect: "read", returns: ["private"] }),
      ...httpTool("send", URL, { to: "string" }),
    },
  });
}

test("the command needs no secret, and exits 1 until the rule that it prints is added", async () => {
  const project = await leakyProject();
  const exposure = (...args) => sekisho(["exposure", ...args, "--project", project.dir]);
  const open = await exposure();
  expect(open.code).toBe(1);
  for (const text of [MEETING, GUARD_RULE, "1 agent, 3 routes: 1 exposed."])
    expect(open.stdout).toContain(text);

  project.deploy(GUARD);
  expect(await exposure("clerk", "--json")).toMatchObject({ code: 0, json: { ok: true } });
  expect(await exposure("clerc")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining('"clerk"'),
  });

  project.deploy({ files: { "policies/broken.cedar": "forbid (" } });
  expect(await exposure()).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("broken.cedar:1"),
  });
});

describeInBrowser("a running server", () => {
  test("gives the command's report in its API and on the Agents page, and follows a reload", async () => {
    const project = await leakyProject();
    const server = await up(project, { env: SECRETS });
    const { json } = await sekisho(["exposure", "--json", "--project", project.dir]);
    expect((await server.api("/api/v1/exposure?agent=clerk")).body).toEqual(json);
    expect((await server.api("/api/v1/exposure?agent=nobody")).body.code).toBe("not_found");

    const page = await openConsole(server, "agents");
    const section = page.getByRole("region", { name: "Exposure" });
    await shows(section, "exposed hook:tickets", MEETING, "to is free");
    project.deploy(GUARD);
    expect((await server.api("/api/v1/reload", { method: "POST" })).status).toBe(200);
    await shows(section, "passes hook:tickets", "asked by guard");
  });
});
