import { expect, test } from "vitest";
import { startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";

const pay = (amount) => ({ calls: [{ name: "pay", input: { amount } }] });

async function serve(script, answer, { settings, change } = {}) {
  const service = await startService(answer);
  const model = await startModel(script);
  const files = httpTool("pay", service.url, { amount: "integer" });
  change?.(files["tools/pay.clad.toml"]);
  const project = await createProject({ settings, files: { ...files, "policies/all.cedar": PERMIT_ALL } });
  return { model, server: await up(project, { env: model.env }) };
}

test("a run with a write that took effect cannot be reconciled as having none", async () => {
  const { server } = await serve([pay(1), pay(2)], (_request, count) => (count === 1 ? {} : "drop"));
  const { key } = await server.call();
  const { snapshot_hash } = (await server.api(`/api/v1/invocations/${key}`)).body;
  const reconcile = (outcome) =>
    server.api(`/api/v1/invocations/${key}/reconcile`, {
      body: {
        snapshot_hash,
        outcome,
        rationale: "The second is not in the ledger.",
        evidence: [],
        effects_stopped: true,
      },
    });
  expect((await reconcile("no_effects")).body.errors).toMatchObject([
    { field: "outcome", message: expect.stringContaining("call 1.0 to pay") },
  ]);
  expect((await reconcile("failed")).status).toBe(200);
});

test("a write is in doubt when the body that shows its success is not whole", async () => {
  const change = (manifest) => {
    manifest.http.success_when = { json_path: "$.ok", equals: true };
    manifest.output = { max_bytes: 100 };
  };
  const { server } = await serve([pay(1)], () => ({ body: { filler: "x".repeat(100_000), ok: true } }), {
    change,
  });
  expect((await server.call()).body).toMatchObject({ code: "unresolved", effects: "unknown" });
});

test("a model is told not to repeat a write whose result alone is unusable", async () => {
  const change = (manifest) => Object.assign(manifest, { output: { format: "json" } });
  const { server, model } = await serve([pay(1), { text: "Paid." }], () => ({ body: "not JSON" }), {
    change,
  });
  await server.call();
  expect(JSON.parse(model.requests[1].calls[0].result)).toMatchObject({
    effects: "applied",
    next_action: expect.stringContaining("took effect"),
  });
});

test("attempts lost to an outage do not spend the day's tokens", async () => {
  const faults = Array(3).fill({ error: { status: 502, headers: { "retry-after-ms": "1" } } });
  const settings = { agents: { clerk: { daily_tokens: 20_000 } } };
  const { server } = await serve(() => faults.shift() ?? { text: "Back." }, undefined, { settings });
  expect((await server.call()).body.response).toBe("Back.");
});

test("check refuses a secret that would be redacted out of a tool's name", async () => {
  const project = await createProject({
    settings: { api: { token: "postgres" } },
    files: httpTool("postgres_query", "https://db.example.com/"),
  });
  const { json } = await sekisho(["check", "--json", "--project", project.dir]);
  expect(json.problems).toContainEqual(
    expect.objectContaining({ code: "secret_in_source", file: "tools/postgres_query.clad.toml" }),
  );
});
