import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { deliver, hook, listed, settledRun } from "../support/hooks.js";
import { startService } from "../support/peers.js";
import { createProject } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const secretOf = (text) => `whsec_${Buffer.from(text.padEnd(24, "!")).toString("base64")}`;
const SECRETS = { "/results": secretOf("results"), "/pages": secretOf("pages") };

const AGENT = `agent pager(event: JSON) -> JSON {
    policy topics {
        allow: publish("topic://pages")
        allow: publish("topic://notes")
    }
    with timeout = "30s" {
        if event.fail { return error("No.") }
        publish("topic://pages", { id: event.id })
        publish("topic://notes", "kept")
        return { paged: true }
    }
}`;

const verified = ({ url, body, headers }) => new Webhook(SECRETS[url]).verify(body, headers);

test("results and topics are signed, and sent again under one id until they arrive, across a restart", async () => {
  let isDown = true;
  const receiver = await startService(({ url }) =>
    isDown && url === "/results" ? { status: 500 } : { body: "a long page ".repeat(1000) },
  );
  const sentTo = (path) => receiver.requests.filter(({ url }) => url === path);
  const deliver_to = (path) => ({ url: receiver.url + path, secret: SECRETS[path] });
  const project = await createProject({
    settings: {
      agents: { pager: { mode: "script" } },
      hooks: [hook("events", "github", { deliver_to: deliver_to("/results") })],
      topics: { pages: { deliver_to: deliver_to("/pages") } },
    },
    files: { "agents/pager.symbi": AGENT },
  });
  const first = await up(project);
  const { invocation_id } = (await deliver(first, "events", "github", '{"id":9007199254740993}')).body;
  await until(() => sentTo("/results").length >= 2 && sentTo("/pages").length === 1);
  await first.stop();
  isDown = false;

  const second = await up(project);
  const statesOf = async (key) => (await settledRun(second, key)).messages.map(({ state }) => state).sort();
  await until(async () => !(await statesOf(invocation_id)).includes("pending"));
  expect(await statesOf(invocation_id)).toEqual(["delivered", "delivered", "stored"]);
  const attempts = sentTo("/results");
  expect(attempts.length).toBeGreaterThan(2);
  expect(new Set(attempts.map(({ headers, body }) => headers["webhook-id"] + body)).size).toBe(1);
  for (const attempt of attempts) {
    expect(verified(attempt)).toMatchObject({
      type: "run.completed",
      data: { agent: "pager", invocation_id, status: "completed", response: { paged: true } },
    });
  }
  expect(sentTo("/pages").map(verified)).toMatchObject([
    { type: "topic.published", data: { agent: "pager", invocation_id, topic: "pages" } },
  ]);
  expect(sentTo("/pages")[0].body).toContain('"message":{"id":9007199254740993}');
  expect(await listed(second, "topics/notes")).toMatchObject([{ body: { data: { message: "kept" } } }]);

  const failing = (await deliver(second, "events", "github", { fail: true })).body;
  expect(verified(await until(() => sentTo("/results")[attempts.length]))).toMatchObject({
    type: "run.failed",
    data: { invocation_id: failing.invocation_id, status: "failed", effects: "none" },
  });
});
