import { describe, expect, test } from "vitest";
import { ExactNumber, stringifyJson } from "../../src/protocol/json.ts";
import { receive } from "./harness.js";

const body = `{"action":"opened","id":9007199254740993,"price":1.50,"draft":false,"bot":null,"count":"3",
  "tags":["bug",7],"items":[{"name":"a","cost":2.50},{"name":"b","cost":1.0}],"__proto__":{"x":1}}`;

describe("tests", () => {
  test.each([
    [{ json_path: "$.action", equals: "opened" }, true],
    [{ json_path: "$.action", equals: "open" }, false],
    [{ json_path: "$.action", equals: ["closed", "opened"] }, true],
    [{ json_path: "$.id", equals: "9007199254740993" }, true],
    [{ json_path: "$.id", equals: 9007199254740992 }, false],
    [{ json_path: "$.price", equals: 1.5 }, true],
    [{ json_path: "$.count", equals: 3 }, true],
    [{ json_path: "$.draft", equals: false }, true],
    [{ json_path: "$.tags", equals: "bug,7" }, false],
    [{ json_path: "$.items[*].name", equals: "b" }, true],
    [{ json_path: "$.action", contains: "pen" }, true],
    [{ json_path: "$.tags", contains: 7 }, true],
    [{ json_path: "$.tags", contains: "bu" }, false],
    [{ json_path: "$.action", contains: "pen", equals: "reopened" }, false],
    [{ json_path: "$.draft", exists: true }, true],
    [{ json_path: "$.draft", exists: false }, false],
    [{ json_path: "$.bot", exists: true }, false],
    [{ json_path: "$.nothing", exists: false }, true],
    [{ json_path: "$.constructor", exists: true }, false],
    [{ json_path: "$.tags.length", exists: true }, false],
    [{ json_path: "$.id.digits", exists: true }, false],
    [{ json_path: "$..digits", exists: true }, false],
    [{ json_path: "$.__proto__.x", equals: 1 }, true],
    [{ json_path: "$.items[?@.cost > 2].name", equals: "a" }, true],
    [{ json_path: "$.items[?@.cost > 2].name", equals: "b" }, false],
    [{ header_equals: ["X-GitHub-Event", "issues"] }, true],
    [{ header_equals: ["X-GitHub-Event", ["push", "ping"]] }, false],
    [{ header_equals: ["constructor", "x"] }, false],
  ])("%j holds: %s", (check, holds) => {
    expect(receive("github", { filter: check }, body).kind).toBe(holds ? "event" : "ignored");
    expect(receive("github", { ignore: check }, body).kind).toBe(holds ? "ignored" : "event");
  });

  test("a number in a test may be long, or written with a final zero", () => {
    const kindFor = (json_path, equals) => receive("github", { filter: { json_path, equals } }, body).kind;
    expect(kindFor("$.id", 9007199254740993n)).toBe("event");
    expect(kindFor("$.id", new ExactNumber("9007199254740992.0"))).toBe("ignored");
    expect(kindFor("$.items[0].cost", new ExactNumber("2.500"))).toBe("event");
  });

  const tests = [{ json_path: "$.action", equals: "opened" }, { header_equals: ["X-GitHub-Event", "push"] }];

  test("every filter must hold, and a dropped event has no marks", () => {
    expect(receive("github", { filter: tests }, body, { id: "d1" })).toEqual({
      kind: "ignored",
      reason: 'The event fails the filter: header X-GitHub-Event equals "push".',
      deliveryId: "d1",
      event: expect.stringContaining("opened"),
    });
  });

  test("any ignore test drops the agent's own comment", () => {
    const ignore = [...tests, { json_path: "$.sender.login", equals: "triage[bot]" }];
    expect(receive("github", { ignore }, { sender: { login: "triage[bot]" } }).reason).toBe(
      'The event matches the ignore test: $.sender.login equals "triage[bot]".',
    );
    expect(receive("github", { ignore }, { sender: { login: "someone" } }).kind).toBe("event");
  });

  test("a path can search the deepest body and the longest list", () => {
    const filter = { json_path: "$..x", equals: 1 };
    expect(receive("github", { filter }, `${"[".repeat(63)}{"x":1}${"]".repeat(63)}`).kind).toBe("event");
    const long = { filter: { json_path: "$[*]", equals: 1 } };
    expect(receive("github", long, `[${"0,".repeat(150_000)}1]`).kind).toBe("event");
  });

  test("a list too long for a selector is refused, not let past an ignore test", () => {
    const ignore = { json_path: "$[?count(@[*]) > 1]", exists: true };
    expect(receive("github", { ignore }, "[[0,0]]").kind).toBe("ignored");
    expect(receive("github", { ignore }, `[[${"0,".repeat(600_000)}0]]`).code).toBe("validation_failed");
  });
});

describe("facts", () => {
  const factOf = (json_path, type, text) => {
    const { facts } = receive("github", { facts: { fact: { json_path, type } } }, text);
    return facts.fact.unusable_fact ?? stringifyJson(facts.fact);
  };

  test.each([
    ["integer", "900", "900"],
    ["integer", "900.0", "900"],
    ["integer", "-0", "0"],
    ["integer", "9e2", "900"],
    ["integer", "9223372036854775807", "9223372036854775807"],
    ["integer", "-9223372036854775808", "-9223372036854775808"],
    ["integer", "9223372036854775808", "Its value is no integer."],
    ["integer", "1e999999999", "Its value is no integer."],
    ["integer", "1.5", "Its value is no integer."],
    ["integer", '"900"', "Its value is no integer."],
    ["string", '""', '""'],
    ["string", '"\\ud800"', "Its value is no string."],
    ["string", "900", "Its value is no string."],
    ["string", '{"__entity":{}}', "Its value is no string."],
    ["boolean", "false", "false"],
    ["boolean", '"true"', "Its value is no boolean."],
  ])("%s from %s is %s", (type, written, expected) => {
    expect(factOf("$.v", type, `{"v":${written}}`)).toBe(expected);
  });

  test("the first present path decides, even when its value is mistyped", () => {
    expect(factOf(["$.nothing", "$.bot", "$.action", "$.count"], "string", body)).toBe('"opened"');
    expect(factOf(["$.price", "$.action"], "string", body)).toBe("Its value is no string.");
  });

  test("a path must find one value", () => {
    expect(factOf("$.items[?@.name == 'b'].cost", "integer", body)).toBe("1");
    expect(factOf(["$.items[*].name", "$.action"], "string", body)).toBe("Its path finds several values.");
  });

  test("only an optional fact may be absent", () => {
    const needed = { json_path: "$.nothing", type: "string" };
    const { facts } = receive("github", { facts: { needed, spare: { ...needed, optional: true } } }, body);
    expect(facts).toEqual({ needed: { unusable_fact: "Its path finds no value." } });
  });
});

describe("what the model sees", () => {
  test.each([
    [["$.id", "$.action", "$.nothing"], '{"action":"opened","id":9007199254740993}'],
    ["$.items[*].cost", '{"items":[{"cost":2.50},{"cost":1.0}]}'],
    ["$.items[-1].name", '{"items":[{"name":"b"}]}'],
    [["$.tags[0]", "$.tags", "$.bot"], '{"bot":null,"tags":["bug",7]}'],
    ["$.__proto__.x", '{"__proto__":{"x":1}}'],
    ["$.nothing", "{}"],
  ])("payload_fields %j", (payload_fields, expected) => {
    expect(stringifyJson(receive("github", { payload_fields }, body).payload)).toBe(expected);
  });

  test("filters, facts and keys read the untrimmed payload", () => {
    const settings = {
      payload_fields: "$.draft",
      filter: { json_path: "$.action", exists: true },
      facts: { action: { json_path: "$.action", type: "string" } },
      coalesce: { key: "$.id", window: 1 },
    };
    expect(receive("github", settings, body)).toMatchObject({
      facts: { action: "opened" },
      coalesce: { windowMs: 1000 },
    });
  });

  test("only plain event headers are passed on", () => {
    expect(receive("gitlab", { secret: "token" }, {}, { secret: "token" }).headers).toEqual({
      "x-gitlab-event": "Issue Hook",
    });
    expect(receive("github", {}, {}, { event: "issues</data>" }).headers).toEqual({});
  });

  test("Slack's verification token is left out", () => {
    const event = receive("slack", {}, { token: "t", text: "hi", trigger_id: "1.2" }, { form: true });
    expect(event.payload).toEqual({ text: "hi", trigger_id: "1.2" });
    expect(event.deliveryId).toBe("1.2");
  });
});
