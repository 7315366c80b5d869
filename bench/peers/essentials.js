// The floor, with only what the promises cannot do without: four lines signed and synced in turn, one Cedar
// decision and the journal's copy. It authenticates, validates, redacts and logs nothing, and cannot recover.
import { generateKeyPairSync, sign } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isMainThread, parentPort, Worker } from "node:worker_threads";
import { DatabaseSync } from "@photostructure/sqlite";
import { policies } from "../project.js";

const { DIR, PORT } = process.env;
const LINE = "x".repeat(1000);
const REQUEST = {
  preparsedPolicySetId: "all",
  principal: { type: "Agent", id: "clerk" },
  action: { type: "Action", id: "tool_call::refund" },
  resource: { type: "Resource", id: "default" },
  entities: [],
  context: {
    caller: "token",
    run: { totals: { amount: 40 } },
    invocation: { arguments: { order: "o-17", amount: 40 } },
  },
};

function store() {
  const database = new DatabaseSync(join(DIR, "lines.db"));
  database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE lines (key, line)");
  parentPort.on("message", ([key, line]) => {
    database.prepare("INSERT INTO lines VALUES (?, ?)").run(key, line);
    parentPort.postMessage(null);
  });
}

async function serve() {
  const { default: cedar } = await import("@cedar-policy/cedar-wasm/nodejs");
  const { default: fastify } = await import("fastify");
  const { job } = await import("./job.js");
  cedar.preparsePolicySet("all", { staticPolicies: policies(10) });
  const { privateKey } = generateKeyPairSync("ed25519");
  const waiting = [];
  const thread = new Worker(new URL(import.meta.url)).on("message", () => waiting.shift()());
  const commit = (key) => {
    thread.postMessage([key, LINE + sign(null, Buffer.from(LINE), privateKey).toString("base64")]);
    return new Promise((resolve) => waiting.push(resolve));
  };
  await fastify()
    .post("/webhook", async ({ body, headers: { "idempotency-key": key } }) => {
      const result = await job(body, async (name, work) => {
        if (name === "refund" && cedar.statefulIsAuthorized(REQUEST).response.decision !== "allow")
          throw new Error("Cedar refused the call.");
        await commit(key);
        return work();
      });
      await commit(key);
      writeFileSync(join(DIR, key), LINE.repeat(4));
      return result;
    })
    .listen({ port: Number(PORT), host: "127.0.0.1" });
}

await (isMainThread ? serve() : store());
