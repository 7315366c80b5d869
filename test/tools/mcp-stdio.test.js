import { realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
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
