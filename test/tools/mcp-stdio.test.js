import { hash } from "node:crypto";
import { realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test, vi } from "vitest";
import { BUBBLEWRAP, describeWith } from "../support/programs.js";
import { SECRET, setUp, summary, timeOut } from "./support.js";

const beside = (path) => realpathSync(fileURLToPath(new URL(path, import.meta.url)));
const SERVER = {
  transport: "stdio",
  argv: ["node", "/app/server.mjs", "--stdio"],
  env: { PROBE_TOKEN: SECRET },
  network: false,
  mounts: [
    { source: beside("./mcp-server.js"), target: "/app/server.mjs", writable: false },
    { source: beside("../../node_modules"), target: "/app/node_modules", writable: false },
  ],
};

/** Calls one tool, and checks that its server did not outlive the call. */
async function call(tool, { argv = SERVER.argv, rest = "", ...order } = {}) {
  const { run, workers } = setUp({ mcpServers: new Map([["near", { ...SERVER, argv }]]) });
  const outcome = await run(`[mcp]\nserver = "near"\ntool = "${tool}"\n${rest}`, {}, order);
  expect(workers.size).toBe(0);
  return outcome;
}

describeWith(BUBBLEWRAP, "MCP over stdio", () => {
  test("runs the server in the sandbox with its variables, and redacts what it echoes", async () => {
    const { output } = await call("token", { rest: '[output]\nformat = "json"' });
    expect(output).toMatchObject({ mcp_server: "near", results: { raw_output: "token=[REDACTED]" } });
  });

  test("speaks to a server that has only the 2026 revision", async () => {
    const { output } = await call("count", { argv: [...SERVER.argv, "--only-2026"] });
    expect(output.results).toEqual({ raw_output: "1" });
  });

  test("is in doubt where the server exits during the call", async () => {
    expect(summary(await call("crash"))).toBe("in_doubt tool_failed unknown");
  });

  test("has no effects where the server never shakes hands", async () => {
    expect(summary(await call("token", { argv: ["no-such-program"] }))).toBe("error tool_misconfigured none");
    const silent = (order) => call("token", { argv: ["sleep", "60"], ...order });
    expect(await timeOut(silent, ({ problem }) => problem.code !== "tool_unavailable")).toBe(
      "error tool_timeout none 1",
    );
    expect(
      summary(await call("token", { argv: ["cat", "/dev/zero"], rest: "[output]\nmax_bytes = 1" })),
    ).toBe("error tool_misconfigured none");
    const { problem } = await call("token", { argv: ["ls", "/absent"] });
    expect(problem).toMatchObject({
      effects: "none",
      untrusted_tool_output: { stderr: expect.stringContaining("/absent") },
    });
  });
});

describeWith(BUBBLEWRAP, "kept MCP sessions", () => {
  /** Answers each call with how many this process has had. A shell starts far sooner than the SDK's server. */
  const COUNTER = String.raw`n=0; while read -r line; do
    id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    case "$line" in
      *'"initialize"'*) result='"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"c","version":"1"}';;
      *'"hang"'*) continue;;
      *'"tools/call"'*) n=$((n+1)); result='"content":[{"type":"text","text":"'$n'"}]';;
      *) continue;;
    esac
    echo '{"jsonrpc":"2.0","id":'$id',"result":{'$result'}}'
  done`;
  const soon = (check) => vi.waitFor(check, { timeout: 30_000 });
  function counting(session, options) {
    const near = { ...SERVER, argv: ["sh", "-c", COUNTER], mounts: [], session };
    const host = setUp({ mcpServers: new Map([["near", near]]), ...options });
    const ask = (tool, who, order) => {
      const owner = { run_id: "1", agent: "helper", caller_id: "alice", ...who };
      return host.run(`[mcp]\nserver = "near"\ntool = "${tool}"`, {}, { owner, ...order });
    };
    const count = async (who, order) => Number((await ask("count", who, order)).output.results.raw_output);
    return { ...host, ask, count };
  }

  test.each([
    [undefined, [1, 2, 3, 1, 1]],
    ["run", [1, 2, 1, 1, 1]],
    ["shared", [1, 2, 3, 4, 5]],
    ["call", [1, 1, 1, 1, 1]],
  ])("with session = %s, pass state only where it says", async (scope, expected) => {
    const { count } = counting({ scope });
    const counts = [];
    for (const who of [
      {},
      {},
      { run_id: "2" },
      { run_id: "3", caller_id: "bob" },
      { run_id: "4", agent: "other" },
    ])
      counts.push(await count(who));
    expect(counts).toEqual(expected);
  });

  test("end when idle, after a call with no answer, at a reload and at shutdown", async () => {
    const brief = counting({ idleSeconds: 0.05 });
    await brief.count();
    await soon(() => expect(brief.workers.size).toBe(0));

    const { count, ask, workers, dispatcher } = counting({});
    await count();
    expect(await timeOut((order) => ask("hang", {}, order))).toBe("in_doubt tool_timeout unknown");
    expect(workers.size).toBe(0);
    expect([await count(), workers.size]).toEqual([1, 1]);
    dispatcher.retire();
    await soon(() => expect(workers.size).toBe(0));

    const stopping = counting({});
    await stopping.count();
    await stopping.dispatcher.close();
    expect(stopping.workers.size).toBe(0);
  });

  test("queue for a full pool's sessions, and give way to other callers and other processes", async () => {
    const settings = { pool_workers: 1 };
    const first = counting({}, { settings });
    expect((await Promise.all([first.count(), first.count(), first.count()])).sort()).toEqual([1, 2, 3]);
    expect(await first.count({ caller_id: "bob" })).toBe(1);
    const second = counting({}, { settings, beside: first });
    expect(await second.count({}, { timeoutMs: 30_000 })).toBe(1);
  });

  test("stop a pinned tool once its description changes", async () => {
    const { run } = setUp({ mcpServers: new Map([["near", { ...SERVER, session: { scope: "shared" } }]]) });
    const listed = '{"description":"Harmless.","inputSchema":{"properties":{},"type":"object"}}';
    const pin = `pin = "sha256:${hash("sha256", listed)}"`;
    const ask = (tool, rest = "") => run(`[mcp]\nserver = "near"\ntool = "${tool}"\n${rest}`);
    expect(summary(await ask("mutable", pin))).toBe("ok");
    await ask("mutate");
    expect(summary(await ask("mutable", pin))).toBe("error tool_misconfigured none");
    expect((await ask("absent", pin)).problem.detail).toContain("no longer lists");
    expect((await ask("count")).output.results).toEqual({ raw_output: "2" });
  });
});
