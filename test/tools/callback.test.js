import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { AuthorizationError } from "../../src/gate/authorized-call.ts";
import { ExactNumber } from "../../src/protocol/json.ts";
import { sha256 } from "../../src/system/hash.ts";
import { toolOf } from "../toolclad/support.js";
import { authorize, SECRET, setUp, summary } from "./support.js";

const CALLBACK = 'dispatch = "callback"\n';
const withCallback = (probe) => setUp({ callbacks: { probe } });
const never = () => new Promise(() => undefined);

describe("the dispatcher", () => {
  test("acts on an authorisation once, and only under its lease", async () => {
    const probe = vi.fn();
    const { dispatcher } = withCallback(probe);
    const { signal } = new AbortController();
    const authorized = await authorize(toolOf(CALLBACK));
    expect(summary(await dispatcher.dispatch(authorized, signal))).toBe("ok");
    await expect(dispatcher.dispatch(authorized, signal)).rejects.toThrow(AuthorizationError);
    const expired = await authorize(toolOf(CALLBACK), {}, { leaseHolds: false });
    await expect(dispatcher.dispatch(expired, signal)).rejects.toThrow(AuthorizationError);
    expect(probe).toHaveBeenCalledOnce();
  });

  test("cancels calls when it closes, and starts none that is already cancelled", async () => {
    const probe = vi.fn(never);
    const { dispatcher, run } = withCallback(probe);
    expect(summary(await run(CALLBACK, {}, { signal: AbortSignal.abort() }))).toBe("error tool_failed none");
    const underWay = run(CALLBACK);
    await vi.waitUntil(() => probe.mock.calls.length > 0);
    await dispatcher.close();
    expect(summary(await underWay)).toBe("in_doubt tool_failed unknown");
    expect(summary(await run(CALLBACK))).toBe("error tool_failed none");
    expect(probe).toHaveBeenCalledOnce();
  });
});

describe("a callback", () => {
  test("gets a copy of a structured value, with its digits", async () => {
    const rows = [{ id: new ExactNumber("9007199254740993") }];
    const { run } = withCallback((args) => args.rows.splice(0));
    const { output } = await run(`${CALLBACK}[args.rows]\ntype = "array"`, { rows });
    expect(rows).toHaveLength(1);
    expect(output.results).toEqual(rows);
  });

  test("gets its arguments and key, and its result an envelope", async () => {
    const { run } = withCallback(({ n }, { idempotencyKey }) => ({ n, idempotencyKey }));
    const { output } = await run(`${CALLBACK}[args.n]\ntype = "integer"`, { n: "7" });
    expect(output).toEqual({
      status: "success",
      scan_id: expect.stringMatching(/^\d{10}-[\da-f]{32}$/),
      tool: "probe",
      duration_ms: expect.any(Number),
      timestamp: expect.stringMatching(/Z$/),
      output_hash: `sha256:${sha256('{"n":7,"idempotencyKey":"key-1"}')}`,
      output_truncated: false,
      results: { n: 7, idempotencyKey: "key-1" },
    });
  });

  test("is in doubt where it throws or overruns", async () => {
    const thrown = await withCallback(() => Promise.reject(new Error(`bad ${SECRET}`))).run(CALLBACK);
    expect(thrown).toMatchObject({ kind: "in_doubt", problem: { untrusted_tool_output: "bad [REDACTED]" } });
    const probe = vi.fn(never);
    const late = await withCallback(probe).run(CALLBACK, {}, { timeoutMs: 10 });
    expect(summary(late)).toBe("in_doubt tool_timeout unknown");
    expect(probe.mock.calls[0][1].signal).toBeInstanceOf(AbortSignal);
    expect(probe.mock.calls[0][1].signal.aborted).toBe(true);
  });

  test("is a known failure where it is missing or returns no JSON", async () => {
    expect(summary(await setUp().run(CALLBACK))).toBe("error tool_misconfigured none");
    expect(summary(await withCallback(() => 1n).run(CALLBACK))).toBe("error tool_output_invalid applied");
  });
});

describe("output", () => {
  const outcomeOf = (said, keys) =>
    withCallback(() => said).run(`${CALLBACK}[output]\nenvelope = false\n${keys}`);
  const escaped = `&#${SECRET.charCodeAt(0)};${SECRET.slice(1)}`;

  test.each([
    ["text", "a\n", { raw_output: "a\n" }],
    ["jsonl", '{"a":1.0}\r\n\n[]', [{ a: new ExactNumber("1.0") }, []]],
    ["jsonl", JSON.stringify(SECRET).replace("/", "\\/"), ["[REDACTED]"]],
    ["jsonl", "\uFEFF[1]\n[2]", [[1], [2]]],
    ["csv", "a\n1\r\n2\r3", [{ a: "1" }, { a: "2" }, { a: "3" }]],
    ["csv", "a\r\n1\n2\n", [{ a: "1" }, { a: "2" }]],
    [
      "xml",
      '<r><constructor n="1">a</constructor><toString/><__proto__>b</__proto__></r>',
      { r: { constructor: { "@n": "1", "#text": "a" }, toString: "", ["__proto__"]: "b" } },
    ],
    ["csv", 'id,name\r\n007,"a, b"\r\n', [{ id: "007", name: "a, b" }]],
    [
      "xml",
      `<?xml version="1.0"?><r n="01"><h>a</h><h>${escaped}</h></r>`,
      { r: { "@n": "01", h: ["a", "[REDACTED]"] } },
    ],
  ])("in %s is parsed: %j", async (format, said, output) => {
    expect(await outcomeOf(said, `format = "${format}"`)).toEqual({ kind: "ok", output });
  });

  test.each([
    ["jsonl", "{}\nnope"],
    ["csv", "a,b\n1"],
    ["csv", "a,a\n1,2"],
    ["xml", "<a><b></a>"],
  ])("that is not %s fails, and says that the effect stands: %j", async (format, said) => {
    const { problem } = await outcomeOf(said, `format = "text"\nparser = "builtin:${format}"`);
    expect(problem).toMatchObject({
      code: "tool_output_invalid",
      effects: "applied",
      untrusted_tool_output: said,
    });
  });

  test.each([
    ["a repeated name", "a,a\n1,2", "repeats a column name"],
    ["a header that would swamp its rows", `${"h".repeat(200_000)}${"\n1".repeat(1000)}`, "too long"],
  ])("in CSV says what is wrong with %s", async (_, said, words) => {
    expect((await outcomeOf(said, 'format = "csv"')).problem?.detail).toContain(words);
  });

  test("must fit the schema", async () => {
    const schema = `schema.properties = { id.type = "integer", a.pattern = '^(a+)+$', b.pattern = "b" }`;
    expect(
      summary(await outcomeOf({ id: new ExactNumber("9007199254740993"), a: "a", b: "abc" }, schema)),
    ).toBe("ok");
    const { problem } = await outcomeOf({ a: `${"a".repeat(5000)}!` }, schema);
    expect(problem).toMatchObject({
      code: "tool_output_invalid",
      detail: expect.stringContaining("#/properties/a/pattern"),
    });
  });

  test("is redacted before it is cut", async () => {
    const { output } = await outcomeOf(`é${SECRET}é`, 'format = "text"\nmax_bytes = 13');
    expect(output).toEqual({ output_truncated: true, raw_output: "é[REDACTED]" });
    expect(summary(await outcomeOf([1, 2, 3], 'format = "json"\nmax_bytes = 4'))).toBe(
      "error tool_limit_exceeded applied",
    );
  });

  test("is captured as it was hashed, or the call says that it was not", async () => {
    const manifest = `${CALLBACK}evidence.output_dir = "{evidence_dir}/{scan_id}-probe"`;
    const { run, evidenceDir } = withCallback(() => [SECRET]);
    const { output } = await run(manifest);
    expect(output.output_file).toBe(join(evidenceDir, `${output.scan_id}-probe`, "output.txt"));
    expect(readFileSync(output.output_file, "utf8")).toBe('["[REDACTED]"]');
    expect(output.output_hash).toBe(`sha256:${sha256('["[REDACTED]"]')}`);
    expect(statSync(output.output_file).mode & 0o777).toBe(0o600);
    const blocked = withCallback(() => 1);
    writeFileSync(join(blocked.projectDir, ".sekisho"), "");
    expect(summary(await blocked.run(manifest))).toBe("error tool_misconfigured applied");
  });
});
