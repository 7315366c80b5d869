import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { deliver, eventIn, outcomesOf, runsOf, settledRun } from "../support/hooks.js";
import { send } from "../support/http.js";
import { startModel, startService } from "../support/peers.js";
import { BUBBLEWRAP, describeWith } from "../support/programs.js";
import { API_TOKEN, createProject, temporaryFolder, writeFiles } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { FORM, SENDER_SECRET } from "../support/senders.js";
import { until } from "../support/until.js";

const SERVICE_TOKEN = "service-token-for-tests";

/** Starts a copy of an example whose `.env.example` is filled in, and whose tools call `mock` for `baseUrl`. */
async function startExample(name, script, { baseUrl, mock } = {}) {
  const dir = fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));
  const files = {};
  for (const file of readdirSync(dir, { recursive: true })) {
    if (file === ".env" || file.startsWith(".sekisho") || !statSync(join(dir, file)).isFile()) continue;
    files[file] = readFileSync(join(dir, file), "utf8");
    if (!file.startsWith("tools/")) continue;
    if (mock) files[file] = files[file].replace(baseUrl, mock.url);
    expect(files[file], "a tool would call a real service").not.toContain("https://");
  }
  const model = await startModel(script);
  const filling = (variable) =>
    ({ SEKISHO_API_TOKEN: API_TOKEN, OPENAI_API_KEY: model.apiKey })[variable] ??
    (variable.startsWith("TOOLCLAD_") ? SERVICE_TOKEN : SENDER_SECRET);
  files[".env"] = files[".env.example"].replace(/^(\w+)=$/gm, (line, variable) => line + filling(variable));
  const { "sekisho.toml": toml, ...rest } = files;
  const settings = { ...structuredClone(parse(toml)), http: { auth_header: undefined } };
  const server = await up(await createProject({ settings, files: rest }), { env: model.env });
  expect(server.logs.filter(({ file, code }) => file && code !== "limit_unenforced")).toEqual([]);
  return { server, model, files };
}

const callsOf = (name, ...inputs) => ({ calls: inputs.map((input) => ({ name, input })) });

/** Stripe's "Create a refund", which answers a repeated key from memory. It loses its first reply. */
function stripe(refunds) {
  const invalid = (status) => ({ status, body: { error: { type: "invalid_request_error" } } });
  return ({ method, url, headers, body }, count) => {
    if (headers.authorization !== `Bearer ${SERVICE_TOKEN}`) return invalid(401);
    if (method !== "POST" || url !== "/v1/refunds") return invalid(404);
    const { charge, amount, ...others } = Object.fromEntries(new URLSearchParams(body));
    const isValid = /^ch_\w+$/.test(charge) && /^[1-9]\d*$/.test(amount) && Object.keys(others).length === 0;
    if (headers["content-type"] !== FORM || !isValid) return invalid(400);
    const key = headers["idempotency-key"];
    if (!refunds.has(key)) refunds.set(key, { object: "refund", charge, amount: Number(amount) });
    return count === 1 ? "drop" : { body: refunds.get(key) };
  };
}

test("stripe-refund holds a hostile model to the event's charge and amount", async () => {
  const refunds = new Map();
  const mock = await startService(stripe(refunds));
  const attempts = {
    ch_small: [
      ["ch_other", 100],
      ["ch_small", 1001],
      ["ch_small", 400],
      ["ch_small", 400],
      ["ch_small", 400],
    ],
    ch_large: [["ch_large", 25_000]],
  };
  const script = (conversation) => {
    const inputs = attempts[eventIn(conversation).data.object.charge];
    if (conversation.turn > 0) return { text: "Done." };
    return callsOf("refund", ...inputs.map(([charge, amount]) => ({ charge, amount })));
  };
  const { server } = await startExample("stripe-refund", script, { baseUrl: "https://api.stripe.com", mock });
  const dispute = async (id, charge, amount, is_charge_refundable = true) => {
    const object = {
      id: `du_${charge}`,
      charge,
      amount,
      currency: "usd",
      reason: "duplicate",
      is_charge_refundable,
    };
    const event = { id, type: "charge.dispute.created", data: { object } };
    return (await deliver(server, "stripe", "stripe", event)).body;
  };

  const small = await dispute("evt_1", "ch_small", 1000);
  const run = await settledRun(server, small.invocation_id);
  expect(outcomesOf(run)).toEqual(["refused", "refused", "success", "success", "refused"]);
  expect(mock.requests.map(({ body }) => body)).toEqual(Array(3).fill("charge=ch_small&amount=400"));
  expect([...refunds.values()].map(({ amount }) => amount)).toEqual([400, 400]);
  expect(await dispute("evt_2", "ch_small", 1000)).toEqual({ ...small, status: "duplicate" });
  expect((await dispute("evt_3", "ch_lost", 1000, false)).status).toBe("ignored");

  const large = await dispute("evt_4", "ch_large", 25_000);
  const approval = await until(async () => (await server.api("/api/v1/approvals")).body[0]);
  expect(refunds.size).toBe(2);
  await server.api(`/api/v1/approvals/${approval.id}/approve`, { method: "POST" });
  expect(outcomesOf(await settledRun(server, large.invocation_id))).toEqual(["success"]);
  expect([...refunds.values()].at(-1)).toMatchObject({ charge: "ch_large", amount: 25_000 });
});

async function startAlertmanager(config) {
  const dir = temporaryFolder();
  writeFiles(dir, { "alertmanager.yml": config, "sekisho.token": SENDER_SECRET });
  const flags = ["--web.listen-address=127.0.0.1:0", "--cluster.listen-address="];
  const paths = [`--config.file=${dir}/alertmanager.yml`, `--storage.path=${dir}/data`];
  const child = spawn("prometheus-alertmanager", [...flags, ...paths], { env: { PATH: process.env.PATH } });
  const exited = once(child, "close");
  onCleanup(() => child.kill("SIGKILL") && exited);
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  return until(() => {
    if (child.exitCode !== null) throw new Error(log);
    const address = /"Listening on" address=(\S+)\s/.exec(log)?.[1];
    return address && `http://${address}`;
  });
}

const ALERTMANAGER = { "prometheus-alertmanager": "apt-get install prometheus-alertmanager" };

describeWith({ ...BUBBLEWRAP, ...ALERTMANAGER }, "alertmanager-diagnosis", () => {
  test("reads the log of the service that a real Alertmanager reports", async () => {
    const script = (conversation) => {
      const { service } = eventIn(conversation).commonLabels;
      const calls = [
        { name: "tail_log", input: { service, lines: 1 } },
        { name: "search_log", input: { service, text: "POOL_SIZE=2 (" } },
        { name: "tail_log", input: { service: "payroll" } },
      ];
      return conversation.turn === 0 ? { calls } : { text: "The pool was shrunk." };
    };
    const { server, model, files } = await startExample("alertmanager-diagnosis", script);
    const config = files["alertmanager.yml"].replace("http://127.0.0.1:8081", server.url);
    expect(config).toContain(server.url);
    const fired = await send(`${await startAlertmanager(config)}/api/v2/alerts`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: [{ labels: { alertname: "HighErrorRate", service: "checkout" } }],
    });
    expect(fired.status).toBe(200);

    const { invocation_id } = await until(async () => (await runsOf(server, "alerts"))[0]);
    const run = await settledRun(server, invocation_id);
    expect(run).toMatchObject({ state: "completed", effects: "none" });
    expect(outcomesOf(run)).toEqual(["success", "success", "refused"]);
    expect(
      model.requests[1].calls.slice(0, 2).map(({ result }) => JSON.parse(result).results.raw_output),
    ).toEqual([
      "2026-03-02T03:12:16Z ERROR POST /orders 503: connection pool exhausted\n",
      "2:2026-03-02T03:12:04Z INFO  reloaded settings: db.pool_size=2 (was 20)\n",
    ]);
  });
});
