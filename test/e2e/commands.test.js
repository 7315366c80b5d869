import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL, writeFiles } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";

test("run exits by the state of its key", async () => {
  const service = await startService(() => ({ status: 500 }));
  const steps = { fine: { text: "Fine." }, refuse: { stop: "refused" }, pay: { calls: [{ name: "pay" }] } };
  const model = await startModel(({ user }) => steps[user]);
  const project = await createProject({
    files: { ...httpTool("pay", service.url), "policies/all.cedar": PERMIT_ALL },
  });
  const inProject = (...args) => sekisho([...args, "--project", project.dir], { env: model.env });
  const run = (prompt, key) =>
    inProject(
      "run",
      "clerk",
      "--input",
      JSON.stringify({ prompt }),
      ...(key ? ["--invocation-id", key] : []),
    );

  const first = await run("fine");
  expect(first).toMatchObject({ code: 0, json: { response: "Fine.", replayed: false } });
  expect(await run("fine", first.json.invocation_id)).toMatchObject({ code: 0, json: { replayed: true } });
  expect(await run("refuse")).toMatchObject({ code: 1, json: { status: "failed" } });

  const key = randomUUID();
  expect(await run("pay", key)).toMatchObject({ code: 2, json: { status: "unresolved" } });
  const { snapshot_hash } = (await inProject("invocation", "inspect", "--id", key)).json;
  const review = {
    snapshot_hash,
    outcome: "no_effects",
    rationale: "Nothing in the ledger.",
    evidence: [],
    effects_stopped: true,
  };
  writeFiles(project.dir, { "review.json": JSON.stringify(review) });
  await inProject("invocation", "reconcile", "--id", key, "--review", `${project.dir}/review.json`);
  expect(await run("pay", key)).toMatchObject({ code: 3, json: { status: "reconciled", effects: "none" } });
  expect([model.requests.length, service.requests.length]).toEqual([3, 1]);
});

test("up takes its flags over the file, and names a port that is in use", async () => {
  const project = await createProject({
    settings: { http: { auth_header: "env://UNSET", bind_address: "127.0.0.3" } },
  });
  const args = [
    "--http.token",
    "from-the-flag",
    "--http-bind",
    "127.0.0.1",
    "--http.cors-origins",
    "https://a.example, https://b.example",
  ];
  const server = await up(project, { args });
  const reply = await server.call(
    {},
    { headers: { authorization: "Bearer from-the-flag", origin: "https://b.example" } },
  );
  expect([reply.body.code, reply.headers["access-control-allow-origin"]]).toEqual([
    "provider_not_configured",
    "https://b.example",
  ]);

  for (const [flag, url] of [
    ["--http-port", server.url],
    ["--port", server.apiUrl],
  ]) {
    const { port } = new URL(url);
    const second = await sekisho(["up", "--project", project.dir, ...args, flag, port]);
    expect(second.code).toBe(1);
    expect(second.stderr).toContain(
      `127.0.0.1:${port} is already in use. Stop what is using it, or choose another with ${flag}`,
    );
  }
});
