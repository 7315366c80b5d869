import { readFileSync } from "node:fs";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { chromium } from "playwright-core";
import { createClient } from "sekisho/client";
import { beforeAll, expect, test } from "vitest";
import { mockOf, serve } from "../errors/support.js";
import { onCleanup } from "../support/cleanup.js";
import { latch, startModel, startService } from "../support/peers.js";
import { describeWith, findProgram } from "../support/programs.js";
import { TOKEN } from "../support/project.js";

const HELLO = { prompt: "Hello" };
const clientOf = ({ url }) => createClient({ url: `${url}/webhook`, token: TOKEN });
let env;

beforeAll(async () => {
  ({ env } = await startModel([{ text: "Done." }]));
});

test.each([
  [{ default_status: 202 }, "Done.", "completed"],
  [{ default_status: 202, agent_output_to_json: false }, "Done.", undefined],
  [{ default_status: 204 }, null, undefined],
])("reads a result under response_control %j", async (response_control, response, status) => {
  const client = clientOf(await serve({ env, http: { response_control } }));
  const { key, result, ...first } = await client.invoke(HELLO);
  expect([first, result?.status]).toEqual([{ ok: true, response, replayed: false }, status]);
  expect(await client.invoke(HELLO, { key })).toMatchObject({ response, replayed: true });
  expect(await client.invoke(HELLO, { detached: true })).toMatchObject({ response, replayed: false });
});

test("a result is fresh for the call that started its run, however it was read, and a replay afterwards", async () => {
  const model = await startModel(({ user }) =>
    user === "Fail" ? { error: { status: 400 } } : { text: "Done." },
  );
  const server = await serve({ env: model.env });
  const client = clientOf(server);
  const own = { key: crypto.randomUUID(), detached: true };
  for (const replayed of [false, true])
    expect(await client.invoke(HELLO, own)).toMatchObject({ replayed, result: { replayed } });
  expect((await client.follow(own.key)).replayed).toBe(true);
  const { problem } = await client.invoke({ prompt: "Fail" }, { detached: true });
  expect(problem).toMatchObject({ code: "failed", replayed: false });

  const tool = client.tool({ name: "clerk", description: "Takes orders.", detached: true });
  expect(JSON.parse((await tool.call(HELLO)).content)).toEqual({ response: "Done." });
  expect((await tool.call(HELLO)).content).toContain("had already run");

  let replies = 0;
  const losingOne = async (...request) => {
    const reply = await fetch(...request);
    if (++replies === 1) throw new TypeError("fetch failed");
    return reply;
  };
  const unlucky = createClient({ url: `${server.url}/webhook`, token: TOKEN, fetch: losingOne });
  expect([(await unlucky.invoke(HELLO, { detached: true })).replayed, replies >= 2]).toEqual([false, true]);
  expect(model.requests).toHaveLength(4);
});

test("an abort of a waiting call cancels its run, and the key then tells what happened", async () => {
  const stop = new AbortController();
  const model = await startModel(() => {
    stop.abort();
    return latch().opened;
  });
  const client = clientOf(await serve({ env: model.env }));
  const { problem, key } = await client.invoke(HELLO, { signal: stop.signal });
  expect(problem).toMatchObject({ code: "aborted", effects: "unknown" });
  expect((await client.follow(key)).problem).toMatchObject({ reason: "cancelled", effects: "none" });
});

const messages = [{ role: "user", content: "Ask the clerk." }];
const ASK = {
  async chat(options, tools) {
    const { choices } = await new OpenAI(options).chat.completions.create({ model: "m", messages, tools });
    return choices[0].message.tool_calls[0].function.arguments;
  },
  async responses(options, tools) {
    const { output } = await new OpenAI(options).responses.create({
      model: "m",
      input: messages,
      tools,
      store: false,
    });
    return output.at(-1).arguments;
  },
  async anthropic(options, tools) {
    const { content } = await new Anthropic(options).messages.create({
      model: "m",
      max_tokens: 99,
      messages,
      tools,
    });
    return content.at(-1).input;
  },
};

test.each(Object.keys(ASK))("a model calls the tool over %s", async (format) => {
  const model = await startModel([{ calls: [{ name: "clerk", input: HELLO }] }], { format });
  const tool = clientOf(await mockOf("completed?response=Done")).tool({
    name: "clerk",
    description: "Orders.",
  });
  const input = await ASK[format]({ baseURL: model.url, apiKey: model.apiKey }, [tool.definitions[format]]);
  expect(model.requests[0].tools).toMatchObject([{ name: "clerk", parameters: { required: ["prompt"] } }]);
  expect(await tool.call(input)).toMatchObject({ ok: true, content: '{"response":"Done"}' });
});

describeWith({ chromium: "apt-get install chromium" }, "in a browser", () => {
  test("the built client loads with no bundler, and calls across origins", async () => {
    const site = await startService(({ url }) =>
      /^(\/[\w-]+)+\.js$/.test(url)
        ? {
            headers: { "content-type": "text/javascript" },
            body: readFileSync(new URL(`../../dist${url}`, import.meta.url), "utf8"),
          }
        : { headers: { "content-type": "text/html" }, body: "<title>A caller</title>" },
    );
    const response_control = { agent_output_to_json: false };
    const server = await serve({ env, http: { cors_origins: [site.url], response_control } });
    const mock = await mockOf("html", "unauthorized");
    const browser = await chromium.launch({ executablePath: findProgram("chromium") });
    onCleanup(() => browser.close());
    const page = await browser.newPage();
    await page.goto(site.url);
    const outcomes = await page.evaluate(`import("/client/index.js").then(({ createClient }) =>
      Promise.all(${JSON.stringify([server.url, mock.url])}.map((url) =>
        createClient({ url: url + "/webhook", token: "${TOKEN}" }).invoke({ prompt: "Hello" }, { detached: true }))))`);
    expect(outcomes).toMatchObject([
      { ok: true, response: "Done." },
      { ok: false, problem: { code: "unauthorized", effects: "unknown" } },
    ]);
  });
});
