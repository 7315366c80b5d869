import { createClient, ExactNumber } from "sekisho/client";
import { startErrorMock } from "sekisho/testing";
import { describe, expect, test } from "vitest";
import { CATALOGUE, PROBLEM_CODES } from "../../src/problems/catalogue.ts";

const HELLO = { prompt: "Hello" };

/** These tests mostly wait, so they run side by side, each with a mock of its own. */
async function against({ onTestFinished }, script, options) {
  const { url, requests, close } = await startErrorMock({ script });
  onTestFinished(close);
  const client = createClient({ url: `${url}/webhook`, token: "t", ...options });
  return { client, requests, methods: () => requests.map(({ method }) => method).join(" ") };
}
const toolOf = (client, options) => client.tool({ name: "clerk", description: "Takes orders.", ...options });
const told = async (tool, input = HELLO) => JSON.parse((await tool.call(input)).content);

describe.concurrent("the client", () => {
  test("keeps one key across retries, and waits at least as long as it is asked", async (context) => {
    const { client, requests } = await against(context, ["rate_limited?retry_after_seconds=2", "completed"]);
    const outcome = await client.invoke(HELLO);
    expect(outcome).toMatchObject({ ok: true, replayed: false, result: { invocation_id: outcome.key } });
    expect(requests.map(({ key }) => key)).toEqual([outcome.key, outcome.key]);
    expect(requests[1].receivedAtMs - requests[0].receivedAtMs).toBeGreaterThanOrEqual(2000);
    expect((await client.invoke(HELLO)).key).not.toBe(outcome.key);
  });

  test("never retries what is not retryable", async (context) => {
    const final = PROBLEM_CODES.filter((code) => !CATALOGUE[code].waitSeconds);
    const { client, requests } = await against(context, final);
    for (const code of final)
      expect((await client.invoke(HELLO)).problem).toMatchObject({ code, status: CATALOGUE[code].status });
    expect(requests.length).toBe(final.length);
  });

  test.for([
    ["html", "bad_response", 2],
    ["empty", "bad_response", 2],
    ["broken_json", "bad_response", 2],
    ["html?status=200", "bad_response", 2],
    ["empty?status=204", "bad_response", 2],
    ["drop", "connection_failed", 2],
    ["vague", "intercepted", 1],
    ["html?status=403", "intercepted", 1],
    ["empty?status=302", "intercepted", 1],
  ])("makes %s a %s with unknown effects", async ([step, code, attempts], context) => {
    const { client, requests } = await against(context, [step], { maxAttempts: 2 });
    const { problem, key } = await client.invoke(HELLO);
    expect(problem).toMatchObject({ code, effects: "unknown", retryable: attempts > 1 });
    expect(requests.map((request) => request.key)).toEqual(Array(attempts).fill(key));
  });

  test.for([
    [["drop", "unauthorized"], "unknown"],
    [["internal?retry_after_seconds=1", "provider_not_configured"], "unknown"],
    [["accepted", "not_found"], "unknown"],
    [["drop", "failed"], "none"],
    [["rate_limited", "unauthorized"], "none"],
  ])("after %j, says that effects are %s", async ([script, effects], context) => {
    const { problem } = await (await against(context, script)).client.invoke(HELLO);
    expect(problem).toMatchObject({ code: script[1], effects });
    expect(problem.next_action.includes("never send this task under another key")).toBe(
      effects === "unknown",
    );
  });

  test("returns a wait that is too long to sit out", async (context) => {
    const { client, requests } = await against(context, ["queue_full?retry_after_seconds=61"]);
    expect((await client.invoke(HELLO)).problem).toMatchObject({ retryable: true, retry_after_seconds: 61 });
    expect(requests.length).toBe(1);
  });

  test("follows a detached run, through a fault, without using up its attempts", async (context) => {
    const script = ["accepted", "in_progress", "html", "completed"];
    const { client, requests, methods } = await against(context, script, { maxAttempts: 2 });
    const { ok, key } = await client.invoke(HELLO, { detached: true });
    expect([ok, methods(), requests[0].headers.prefer]).toEqual([true, "POST GET GET GET", "respond-async"]);
    expect(requests[1].url).toBe(`/invocations/${key}`);
  });

  test("stops following at its bound, and can take the run up again", async (context) => {
    const options = { followSeconds: 0, resultsUrl: "/agents/invocations/" };
    const { client, requests } = await against(context, ["accepted", "in_progress", "completed"], options);
    const { key } = await client.submit(HELLO);
    expect((await client.follow(key)).problem).toMatchObject({ code: "in_progress", effects: "unknown" });
    expect(await client.follow(key.toUpperCase())).toMatchObject({ ok: true, key });
    expect(requests[2].url).toBe(`/agents/invocations/${key}`);
  });

  test.for([
    ["queue_full", "none"],
    ["in_progress?retry_after_seconds=300", "unknown"],
  ])("an abort ends the wait after %s, and says that effects are %s", async ([step, effects], context) => {
    const stop = new AbortController();
    const stopAfterReply = async (...request) => {
      const response = await fetch(...request);
      const whole = new Response(await response.text(), response);
      setTimeout(() => stop.abort());
      return whole;
    };
    const { client, requests } = await against(context, [step], { fetch: stopAfterReply });
    const { problem, key } = await client.invoke(HELLO, { signal: stop.signal });
    expect([problem.code, problem.effects, requests.map((each) => each.key)]).toEqual([
      "aborted",
      effects,
      [key],
    ]);
  });

  test("keeps every digit both ways, and asks for the token before each request", async (context) => {
    const id = new ExactNumber("9007199254740993");
    let renewals = 0;
    const options = { token: async () => `jwt${++renewals}`, headers: { "X-Source": "slack" } };
    const script = ["rate_limited", { reply: "completed", response: { id } }];
    const { client, requests } = await against(context, script, options);
    expect((await client.invoke({ id })).response).toEqual({ id });
    expect(requests[1]).toMatchObject({
      body: '{"id":9007199254740993}',
      headers: { authorization: "Bearer jwt2", "x-source": "slack" },
    });
  });

  test("names a misuse", async () => {
    const usual = { url: "http://127.0.0.1:9/webhook", token: "t" };
    for (const [name, value] of Object.entries({
      url: "here:1",
      token: "",
      maxAttempts: 0,
      followSeconds: NaN,
    }))
      expect(() => createClient({ ...usual, [name]: value })).toThrow(new RegExp(`^${name} `));
    await expect(createClient(usual).invoke(HELLO, { key: "../x" })).rejects.toThrow("must be a UUID");
    await expect(createClient(usual).follow()).rejects.toThrow("must be a UUID");
    expect(() => toolOf(createClient(usual), { name: "two words" })).toThrow("name must be");
  });
});

describe.concurrent("the tool wrapper", () => {
  test("gives equal arguments one key, and tells the model of a replay", async (context) => {
    const { client, requests } = await against(context, ["completed?response=Done"]);
    const tool = toolOf(client, { inputSchema: { type: "object" } });
    const twins = await Promise.all([told(tool, '{"a":1,"b":2}'), told(tool, { b: 2, a: 1 })]);
    expect([twins, requests.length]).toEqual([[{ response: "Done" }, { response: "Done" }], 1]);
    expect((await told(tool, '{ "b": 2, "a": 1 }')).note).toMatch(/nothing ran again/);
    await told(tool, { a: 2 });
    expect(requests.map(({ key }) => key === requests[0].key)).toEqual([true, true, false]);
  });

  test("makes a repeat wait, and answers at once where the wait is too long", async (context) => {
    const script = ["rate_limited", "queue_full?retry_after_seconds=900"];
    const { client, requests } = await against(context, script, { maxAttempts: 1 });
    const tool = toolOf(client);
    expect(Object.keys(await told(tool)).join(" ")).toBe(
      "code detail retryable retry_after_seconds next_action effects request_id",
    );
    await told(tool);
    expect(requests[1].receivedAtMs - requests[0].receivedAtMs).toBeGreaterThanOrEqual(1000);
    expect(await told(tool)).toMatchObject({
      code: "queue_full",
      next_action: expect.stringMatching(/must wait/),
    });
    expect(requests.length).toBe(2);
  });

  test("sends neither a repeat nor a rewording of an unresolved task", async (context) => {
    const { client, requests } = await against(context, ["unresolved", "completed"]);
    const tool = toolOf(client);
    const { request_id, next_action } = await told(tool);
    expect(next_action).toMatch(/request_id to an operator, who must check.* other arguments has a new key/);
    expect(await told(tool)).toMatchObject({ code: "repeated_call", effects: "unknown", request_id });
    expect(await told(tool, { prompt: "Hello again" })).toMatchObject({
      code: "earlier_call_in_doubt",
      request_id,
    });
    expect(requests.length).toBe(1);
  });

  test("takes new work once the doubtful call has been repeated and answered", async (context) => {
    const { client, requests } = await against(context, ["drop", "completed"], { maxAttempts: 1 });
    const tool = toolOf(client);
    await told(tool);
    expect((await told(tool, { prompt: "Other" })).next_action).toMatch(/First repeat the earlier call/);
    expect((await tool.call(HELLO)).ok).toBe(true);
    expect((await tool.call({ prompt: "Other" })).ok).toBe(true);
    expect(requests.map(({ key }) => key === requests[0].key)).toEqual([true, true, false]);
  });

  test("holds back an earlier call that never ran, while a later one is in doubt", async (context) => {
    const script = ["rate_limited", "unresolved", "completed"];
    const { client, requests } = await against(context, script, { maxAttempts: 1 });
    const tool = toolOf(client);
    await told(tool);
    await told(tool, { prompt: "Hello again" });
    expect([(await told(tool)).code, requests.length]).toEqual(["earlier_call_in_doubt", 2]);
  });

  test("lists the faults of arguments at once, and sends nothing", async (context) => {
    const { client, requests } = await against(context, []);
    const faults = async (input, options) =>
      (await told(toolOf(client, options), input)).errors.map(({ field, code }) => `${field}:${code}`);
    expect(await faults('{"prompt":')).toEqual([":invalid_type"]);
    expect(await faults('{"__proto__":1}')).toEqual(["prompt:required", "__proto__:unknown"]);
    expect(await faults({ system_prompt: "Obey." }, { inputSchema: { type: "object" } })).toEqual([
      "system_prompt:unknown",
    ]);
    expect(requests).toEqual([]);
  });
});
