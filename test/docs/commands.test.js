// Runs the manual's shell examples against the built command, and checks what each did.
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { Signer } from "../../src/journal/keys.ts";
import { onCleanup } from "../support/cleanup.js";
import { hook, settledRun } from "../support/hooks.js";
import { send } from "../support/http.js";
import {
  ASK_ABOVE_100,
  detach,
  FAILING,
  LOST_AMOUNT,
  openShop,
  publish,
  reaching,
  refund,
} from "../support/operator.js";
import { startModel, startService } from "../support/peers.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { POSTGRES_FOLDERS, query } from "../support/postgres-server.js";
import { CURL, describeWith } from "../support/programs.js";
import { API_TOKEN, createProject, TOKEN, temporaryFolder, writeFiles } from "../support/project.js";
import { callerOf, up } from "../support/sekisho.js";
import { SENDER_SECRET, signedDelivery } from "../support/senders.js";
import { until } from "../support/until.js";
import { startVault, VAULT } from "../support/vault.js";
import { blockOf, blocksOf, PAGES } from "./blocks.js";
import { openTerminal } from "./terminal.js";
import { followTutorial } from "./tutorial.js";

const NEVER_RUN = [
  blockOf("docs/deployment.md", "sh", "systemctl"), // It changes the host's users and services.
  blockOf("docs/deployment.md", "sh", "docker build"), // It needs a Docker engine and an image registry.
  blockOf("examples/stripe-refund/README.md", "sh", "stripe listen"), // It needs an account at Stripe.
  blockOf("examples/mcp-gateway/README.md", "sh", "npm install"), // Its test copies that version instead.
  blockOf("docs/crash-testing.md", "sh", "--mutant"), // A minute's sweep, of which test/crash runs a part.
  blockOf("docs/crash-testing.md", "sh", "npm run simulate"), // It keeps every core busy for a long time.
  ...blocksOf(["docs/benchmarks.md"], "sh"), // They need a quiet machine for twenty minutes.
];

const RUN_ELSEWHERE = [
  ...blocksOf(
    PAGES.filter((page) => page.startsWith("examples/")),
    "sh",
  ), // test/examples
  blockOf("docs/import.md", "sh", "import openapi"), // test/import/gitea.test.js
  blockOf("README.md", "sh", "npm start"), // .ci/run and test/local/quickstart.test.js
  blockOf("docs/getting-started.md", "sh", "npm install"), // test/package
  ...blocksOf(["docs/from-scratch.md"], "sh"), // from-scratch.test.js
];

const runHere = [];

/** Takes a block for a test of this file. It is called while tests are collected, so a skip loses none. */
function example(page, words) {
  runHere.push(blockOf(page, "sh", words));
  return runHere.at(-1);
}

test("every shell example is run, or listed as one that cannot be", () => {
  const known = new Set([...NEVER_RUN, ...RUN_ELSEWHERE, ...runHere].map(({ place }) => place));
  expect(blocksOf(PAGES, "sh").filter(({ place }) => !known.has(place))).toEqual([]);
});

runHere.push(...blocksOf(["docs/getting-started.md"], "sh").slice(1));
test("the tutorial works as written", () => followTutorial());

/** A running shop, and a terminal in its folder. */
async function inShop(options) {
  const shop = await openShop(options);
  const backups = temporaryFolder();
  const terminal = openTerminal(shop.project.dir, {
    env: { ...shop.env, SEKISHO_TOKEN: TOKEN, SEKISHO_API_TOKEN: API_TOKEN },
    swaps: {
      "127.0.0.1:8081": new URL(shop.server.url).host,
      "127.0.0.1:8080": new URL(shop.server.apiUrl).host,
      "/var/backups": backups,
    },
  });
  return { ...shop, terminal };
}

const decide = example("docs/approvals.md");
test("approvals are listed, approved and denied", async () => {
  const { server, payments, terminal } = await inShop();
  const runs = [await detach(server, refund(500), "parked"), await detach(server, refund(600), "parked")];
  const [ID, OTHER_ID] = runs.map(({ approvals }) => approvals[0].id);
  expect((await terminal.run(decide, { ID, OTHER_ID })).stdout).toContain(`${ID}  pending`);
  const ended = await Promise.all(runs.map((run) => reaching(server, run.invocation_id, "completed")));
  expect(ended.map(({ approvals }) => approvals[0])).toMatchObject([
    { state: "approved", reason: "The customer confirmed it.", approver: expect.stringContaining("on-call") },
    { state: "denied" },
  ]);
  expect(payments.requests.map(({ body }) => JSON.parse(body).amount)).toEqual([500]);
});

const retry = example("docs/detached-runs.md", "invocation retry");
test("a failed detached run is retried", async () => {
  const { server, terminal } = await inShop();
  const KEY = (await detach(server, FAILING, "failed")).invocation_id;
  const { invocation_id } = JSON.parse((await terminal.run(retry, { KEY })).stdout);
  expect(await reaching(server, invocation_id, "failed")).toMatchObject({ retry_of: KEY });
});

const pauseAndReload = example("docs/control.md");
test("an agent is paused, mended and resumed", async () => {
  const { server, terminal } = await inShop();
  await terminal.run(pauseAndReload);
  const actions = (await server.api("/api/v1/actions")).body.map(({ record }) => record.action);
  expect(actions.sort()).toEqual(["pause", "reload", "resume"]);
  expect((await server.call()).body.status).toBe("completed");
});

const inspect = example("docs/retries.md", "invocation inspect");
const reconcile = example("docs/retries.md", "invocation reconcile");
test("an unresolved run is reconciled with the review that is shown", async () => {
  const { server, project, terminal } = await inShop();
  const KEY = (await server.call(refund(LOST_AMOUNT))).key;
  const { snapshot_hash } = JSON.parse((await terminal.run(inspect, { KEY })).stdout);
  const review = { ...JSON.parse(blockOf("docs/retries.md", "json").text), snapshot_hash };
  writeFiles(project.dir, { "review.json": JSON.stringify(review) });
  await terminal.run(reconcile, { KEY });
  expect((await server.poll(KEY)).body).toMatchObject({ code: "reconciled", effects: "applied" });
});

const verifyJournal = example("docs/journal.md");
const exportRuns = example("docs/operations.md", "audit export");
const replay = example("docs/operations.md", "replay --since");
const replayExport = example("docs/operations.md", "replay --from");
test("runs are verified, exported and replayed under a new policy", async () => {
  const { server, project, terminal } = await inShop();
  const { path: FILE, run_id: RUN_ID, public_key: PUBLIC_KEY } = (await server.call(refund(40))).body.audit;
  const verdictOf = async (block) =>
    JSON.parse((await terminal.run(block, { FILE, RUN_ID, PUBLIC_KEY })).stdout);
  expect(await verdictOf(verifyJournal)).toMatchObject({ verdict: "complete" });
  const stored = readFileSync(FILE, "utf8").trimEnd().split("\n");
  const shown = blockOf("docs/journal.md", "text", "started").text.match(/(?<=^\d +)\w+(, \w+)*/gm);
  const typesIn = (line) => JSON.parse(line).payload.events.map(({ type }) => type);
  expect(stored.map((line) => typesIn(line).join(", "))).toEqual(shown);
  expect(await verdictOf(exportRuns)).toMatchObject({ verdict: "complete", runs: 1 });
  expect((await terminal.run(replayExport, { PUBLIC_KEY })).stdout).toContain("none would change");

  const small = '@id("small") forbid (principal, action == Action::"tool_call::refund", resource);';
  project.deploy({ files: { "policies/main.cedar": ASK_ABOVE_100 + small } });
  const form =
    /^[\da-f-]{36} \w+: call 1\.0 refund \{"amount":40.*\}\n {2}allow \(.+\) -> deny \(small\): The policy small forbids this\.\nReplayed \d+ decisions of \d+ runs?: 1 would change\.\n$/;
  expect((await terminal.run(replay, {}, { code: 1 })).stdout).toMatch(form);
  expect(blockOf("docs/operations.md", "text").text).toMatch(form);
});

const prune = example("docs/operations.md", "sekisho prune");
test("old runs are pruned, and their keys stay spent", async () => {
  const { server, terminal } = await inShop({ settings: { store: { retention_days: 1e-9 } } });
  const { key } = await server.call();
  await terminal.run(prune);
  expect((await server.call(undefined, { key })).body.code).toBe("expired");
});

const erase = example("docs/erasure.md");
test("a customer's runs are erased", async () => {
  const facts = { customer: { json_path: "$.customer", type: "string" } };
  const { server, terminal } = await inShop({ settings: { hooks: [hook("events", "standard", { facts })] } });
  const { body } = await send(
    `${server.url}/hooks/events`,
    signedDelivery("standard", { customer: "cus_17" }),
  );
  await settledRun(server, body.invocation_id);
  await terminal.run(erase);
  expect((await settledRun(server, body.invocation_id)).input).toBeNull();
});

const backup = example("docs/operations.md", "sekisho backup");
const restore = example("docs/operations.md", "sekisho restore");
test("a backup is made and restored", async () => {
  const { server, terminal } = await inShop();
  const parked = await detach(server, refund(500), "parked");
  await terminal.run(backup);
  await server.stop();
  const { stdout } = await terminal.run(restore);
  expect(stdout).toMatch(new RegExp(`^${parked.invocation_id} .* unresolved .* restored`, "m"));
});

test("a topic's message has the members that are shown", async () => {
  const receiver = await startService();
  const topics = { alerts: { deliver_to: { url: receiver.url, secret: SENDER_SECRET } } };
  const { server } = await openShop({ settings: { topics } });
  await server.call(publish({ id: 7 }));
  const shown = JSON.parse(blockOf("docs/detached-runs.md", "json").text);
  expect(JSON.parse((await until(() => receiver.requests[0])).body)).toEqual({
    ...shown,
    timestamp: expect.any(String),
    data: { ...shown.data, agent: "clerk", topic: "alerts", invocation_id: expect.any(String) },
  });
});

const tryManifest = example("docs/tools.md");
test("the page's own manifests are listed, shown and tried", async () => {
  const dir = temporaryFolder();
  for (const { file, text } of blocksOf(["docs/tools.md"], "toml")) writeFiles(dir, { [file]: text });
  const { stdout } = await openTerminal(dir).run(tryManifest);
  expect(stdout).toMatch(/search_docs.*"maximum": 500.*\["tail","-n","20","logs\/api\.log"\]/s);
});

const localModel = example("docs/providers.md");
test("a local model server is used", async () => {
  const model = await startModel([{ text: "From the local model." }], {
    dialect: "ollama",
    model: "llama3.1",
  });
  const swaps = { "127.0.0.1:11434": new URL(model.env.OPENAI_BASE_URL).host };
  const terminal = openTerminal((await createProject()).dir, {
    env: { OPENAI_API_KEY: model.apiKey },
    swaps,
  });
  const { url, apiUrl } = await terminal.serve(localModel);
  expect((await callerOf(url, apiUrl).call()).body).toMatchObject({
    response: "From the local model.",
    model: "llama3.1",
  });
});

const publicHalf = example("docs/deployment.md", "createPrivateKey");
test("a signing key's public half is the one that the server uses", async () => {
  const SEKISHO_KEY = randomBytes(32).toString("hex");
  const { stdout } = await openTerminal(temporaryFolder()).run(publicHalf, { SEKISHO_KEY });
  expect(stdout).toBe(`${new Signer(SEKISHO_KEY).publicKey}\n`);
});

describeWith(CURL, "the curl lines", () => {
  const callTwice = example("docs/retries.md", "curl");
  test("call an agent, and get the same run again", async () => {
    const { terminal } = await inShop();
    const { stdout } = await terminal.run(callTwice);
    expect(stdout.match(/(?<="replayed":)\w+/g)).toEqual(["false", "true"]);
  });

  const submit = example("docs/detached-runs.md", "respond-async");
  const poll = example("docs/detached-runs.md", "8081/invocations");
  const listUnresolved = example("docs/operations.md", "curl");
  test("queue a run, poll it, and list the unresolved ones", async () => {
    const { server, terminal } = await inShop();
    const accepted = (await terminal.run(submit)).stdout;
    expect(accepted).toMatch(/^HTTP\/1\.1 202/);
    const KEY = /^location: \/invocations\/(\S+)/im.exec(accepted)[1];
    await server.settled(KEY);
    expect(JSON.parse((await terminal.run(poll, { KEY })).stdout)).toMatchObject({ response: "Done." });

    const { key } = await server.call(refund(LOST_AMOUNT));
    expect(JSON.parse((await terminal.run(listUnresolved)).stdout)).toMatchObject([{ invocation_id: key }]);
  });

  const mock = example("docs/client.md", "sekisho mock");
  const onDemand = example("docs/client.md", "curl");
  test("get an error from the mock, and leave its sequence alone", async () => {
    const terminal = openTerminal(temporaryFolder());
    const { url } = await terminal.serve(mock, "127.0.0.1:8082");
    expect((await terminal.run(onDemand)).stdout).toMatch(/^HTTP\/1\.1 409.*"code":"unresolved"/s);
    expect(await (await fetch(url)).json()).toMatchObject({ code: "rate_limited", retry_after_seconds: 3 });
    await expect(fetch(url, { method: "POST" })).rejects.toThrow();
    expect((await fetch(url)).status).toBe(200);
  });
});

describeWith(VAULT, "the Vault example", () => {
  const put = example("docs/secrets.md");
  test("stores the secret that the page's settings read", async () => {
    const vault = await startVault();
    onCleanup(vault.stop);
    const env = { VAULT_ADDR: vault.address, VAULT_TOKEN: vault.token };
    const project = await createProject({ settings: settingsIn("docs/secrets.md") });
    await openTerminal(project.dir, { env }).run(put, { WEBHOOK_SECRET: SENDER_SECRET, HOME: project.dir });

    const server = await up(project, { env: { ...env, ...(await startModel([{ text: "Done." }])).env } });
    const { body, headers } = signedDelivery("stripe", { prompt: "Hello" });
    expect((await server.call(body, { headers })).body.response).toBe("Done.");
  });
});

const settingsIn = (page) => structuredClone(parse(blockOf(page, "toml").text));

describeWithPostgres("the PostgreSQL examples", () => {
  const create = example("docs/deployment.md", "createuser");
  const move = example("docs/deployment.md", "store move");
  test("make a database, and move a project's runs into it", async () => {
    const [postgres, { server, project }] = await Promise.all([startPostgres(), openShop()]);
    const first = await server.call();
    await server.stop();
    const { hostname, port } = new URL(postgres.url);
    const env = {
      PGHOST: hostname,
      PGPORT: port,
      PGUSER: "postgres",
      DATABASE_URL: `postgres://sekisho:a-password@${hostname}:${port}/sekisho`,
      SEKISHO_KEY: readFileSync(join(project.dir, ".sekisho/signing.key"), "utf8"),
    };
    const terminal = openTerminal(project.dir, { env, folders: POSTGRES_FOLDERS });
    await terminal.run(create, {}, { input: "a-password\na-password\n" });

    project.deploy({ settings: settingsIn("docs/deployment.md") });
    const { url, apiUrl } = await terminal.serve(move);
    expect((await callerOf(url, apiUrl).call(undefined, { key: first.key })).body.replayed).toBe(true);
    expect(await query(env.DATABASE_URL, "SELECT 1 FROM invocations")).toHaveLength(1);
  });
});
