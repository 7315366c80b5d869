import { createRequire } from "node:module";
import { sign } from "@octokit/webhooks-methods";
import { expect, test } from "vitest";
import { deliver, drained, eventIn, hook, listed, post, runsOf } from "../support/hooks.js";
import { latch, startModel } from "../support/peers.js";
import { createProject } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { SENDER_SECRET } from "../support/senders.js";
import { until } from "../support/until.js";

const PATIENCE_MS = 200_000;

/** Maps `items` with at most 25 calls of `work` under way. */
async function inParallel(items, work) {
  const results = [];
  const entries = items.entries();
  const lane = async () => {
    for (const [index, item] of entries) results[index] = await work(item, index);
  };
  await Promise.all(Array.from({ length: 25 }, lane));
  return results;
}

test("every GitHub example is acknowledged and runs", { timeout: PATIENCE_MS }, async () => {
  const definitions = createRequire(import.meta.url)("@octokit/webhooks-examples");
  const examples = definitions.flatMap(({ name, examples }) =>
    examples.map((example) => ({ event: name, body: JSON.stringify(example) })),
  );
  const model = await startModel([{ text: "Seen." }]);
  const hooks = [hook("default", "github"), hook("by-id", "github", { dedupe: "id" })];
  const server = await up(await createProject({ settings: { hooks } }), { env: model.env });
  const sendAll = (name, list) =>
    inParallel(list, async ({ event, body }, index) => {
      const signature = await sign(SENDER_SECRET, body);
      const headers = {
        "x-hub-signature-256": signature,
        "x-github-event": event,
        "x-github-delivery": index,
      };
      return (await post(server, name, { headers, body })).body.status;
    });

  // Five examples repeat another's bytes, which under a new, unsigned id looks just like a replay.
  const statuses = await sendAll("default", examples);
  const repeated = examples.filter((_, index) => statuses[index] !== "accepted").map(({ body }) => body);
  expect(statuses.filter((status) => status !== "accepted")).toEqual(Array(5).fill("duplicate"));
  const twins = examples.filter(({ body }) => repeated.includes(body));
  expect(await sendAll("by-id", twins)).toEqual(twins.map(() => "accepted"));

  await drained(server, PATIENCE_MS);
  const runs = [...(await runsOf(server, "default")), ...(await runsOf(server, "by-id"))];
  expect(runs.map(({ state }) => state)).toEqual(Array(examples.length - 5 + twins.length).fill("completed"));
  const seen = new Set(model.requests.map((request) => JSON.stringify(eventIn(request))));
  expect(examples.filter(({ body }) => !seen.has(body)).map(({ event }) => event)).toEqual([]);
});

const DELIVERIES = 1000;
// Together the payloads are larger than the heap that the server is given, so it cannot be holding them.
const PADDING = "x".repeat(100_000);
const SMALL_HEAP = { NODE_OPTIONS: "--max-old-space-size=80" };

const AGENT = `agent clerk(event: JSON) -> String {
    policy topics { allow: publish("topic://done") }
    with timeout = "5m" {
        publish("topic://done", event.number)
        return reason("Event " + event.number)
    }
}`;

test("1,000 deliveries and a SIGKILL: each runs once, ten at a time, in bounded memory", {
  timeout: PATIENCE_MS,
}, async () => {
  let held = latch();
  let thinking = 0;
  const model = await startModel(
    async () => {
      thinking++;
      await held.opened;
      return { text: "Done." };
    },
    { record: false },
  );
  const project = await createProject({
    settings: {
      // Direct calls are a second route, so the last slot is kept from the hook.
      http: { concurrency: 11 },
      store: { lease_seconds: 2 },
      agents: { clerk: { mode: "script" } },
      hooks: [hook("events", "stripe")],
    },
    files: { "agents/clerk.symbi": AGENT },
  });
  const env = { ...model.env, ...SMALL_HEAP };
  const numbers = Array.from({ length: DELIVERIES }, (_, number) => number);
  const send = async (server, number) =>
    (await deliver(server, "events", "stripe", { id: `evt_${number}`, number, padding: PADDING })).body;

  const first = await up(project, { env });
  const acknowledged = new Map();
  await inParallel(numbers, async (number) => {
    if (first.child.killed) return;
    const reply = await send(first, number).catch(() => undefined);
    if (reply) acknowledged.set(number, reply);
    if (acknowledged.size >= DELIVERIES / 2 && thinking >= 10) first.kill();
  });
  await first.exited;
  expect(thinking).toBe(10);
  expect(new Set(Array.from(acknowledged.values(), ({ status }) => status))).toEqual(new Set(["accepted"]));

  // Like a real sender, this one repeats only what was not acknowledged.
  held = latch();
  const second = await up(project, { env });
  const rest = numbers.filter((number) => !acknowledged.has(number));
  await inParallel(rest, async (number) => acknowledged.set(number, await send(second, number)));
  await until(() => thinking >= 20);
  expect(thinking).toBe(20);
  held.open();
  await drained(second, PATIENCE_MS);

  const runs = await runsOf(second, "events");
  expect(runs.map(({ state }) => state)).toEqual(Array(DELIVERIES).fill("completed"));
  expect(new Set(runs.map(({ invocation_id }) => invocation_id))).toEqual(
    new Set(Array.from(acknowledged.values(), ({ invocation_id }) => invocation_id)),
  );
  const published = (await listed(second, "topics/done")).map(({ body }) => body.data.message);
  expect(published.toSorted((a, b) => a - b)).toEqual(numbers);
  // Only the ten model calls that the crash cut off are made again.
  expect(thinking).toBe(DELIVERIES + 10);
});
