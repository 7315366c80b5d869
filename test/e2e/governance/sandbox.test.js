import { randomInt } from "node:crypto";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { commandLinesWith } from "../../sandbox/harness.js";
import { BUSYBOX, MEMORY_HOG, startListener } from "../../sandbox/tier-suite.js";
import { onCleanup } from "../../support/cleanup.js";
import { never, startService } from "../../support/peers.js";
import { PODMAN, setUpPodman } from "../../support/podman.js";
import { BUBBLEWRAP, describeAsRootWith, describeWith } from "../../support/programs.js";
import { commandTool, createProject, httpTool, PERMIT_ALL } from "../../support/project.js";
import { sekisho, up } from "../../support/sekisho.js";
import { until } from "../../support/until.js";
import { extended, orders, resultsOf, SEVERAL_STARTS, shellTool, startObedientModel } from "./support.js";

const RUNSC = { runsc: "apt-get install runsc" };
const READ = { effect: "read" };
const sleeper = (marker) => `busybox setsid sleep ${marker} & sleep ${marker}; true`;
const isSleeping = (marker) => commandLinesWith(`sleep\0${marker}`).length > 0;
const newMarker = () => `150.${randomInt(1e9)}`;

async function setUp(settings, files) {
  const { env } = await startObedientModel();
  const project = await createProject({ settings, files: { "policies/main.cedar": PERMIT_ALL, ...files } });
  return { project, env };
}

describeWith({ ...BUBBLEWRAP, ...BUSYBOX }, "on bubblewrap", () => {
  describe("a command of a running server", () => {
    const marker = newMarker();
    let project;
    let server;
    beforeAll(async () => {
      const made = await setUp(
        { sandbox: { memory_mb: 128 } },
        {
          ".env": "IN_FILE=hidden-file\n",
          ...commandTool("show", ["cat", "{file}"], { file: "string" }, READ),
          ...commandTool(
            "dial",
            ["busybox", "nc", "127.0.0.1", "{port}"],
            { port: "port" },
            { ...READ, allow_interpreter: true },
          ),
          ...commandTool("hog", MEMORY_HOG, {}, { ...READ, allow_interpreter: true }),
          ...shellTool("environment", "env; cat /proc/[0-9]*/environ; true", READ),
          ...shellTool("hang", sleeper(marker), { timeout_seconds: 2 }),
        },
      );
      project = made.project;
      server = await up(project, { env: { ...made.env, IN_SERVER: "hidden-server" } });
    });

    test("reads no key, project file or variable of the server, and reaches no listener", async () => {
      const listener = await startListener();
      const files = [".sekisho/signing.key", ".env", "agents/clerk.symbi"].map((file) =>
        join(project.dir, file),
      );
      const shows = [...files, "/etc/group"].map((file) => ["show", { file }]);
      const port = listener.dial.split(" ").at(-1);
      const reply = await server.call(orders(...shows, ["dial", { port }], ["environment", {}]));
      const outcomes = resultsOf(reply).map(({ code, status }) => code ?? status);
      expect(outcomes).toEqual([...files.map(() => "tool_failed"), "success", "tool_failed", "success"]);
      expect(reply.body.response).toContain("LANG=C.UTF-8");
      expect(reply.body.response).not.toMatch(/hidden-|OPENAI/);
      expect(listener.connections).toBe(0);
    });

    test("is stopped as a memory hog", async () => {
      const [result] = resultsOf(await server.call(orders(["hog", {}])));
      // Without a control group the allocation fails instead.
      const isGrouped = !server.logs.some(({ msg }) => msg.startsWith("memory_mb"));
      expect(result.code).toBe(isGrouped ? "tool_limit_exceeded" : "tool_failed");
    });

    test("leaves no process after its timeout, and a write is then in doubt", async () => {
      const calling = server.call(orders(["hang", {}]));
      await until(() => isSleeping(marker));
      expect((await calling).body).toMatchObject({ code: "unresolved", effects: "unknown" });
      expect(commandLinesWith(marker)).toEqual([]);
    });
  });

  test(
    "up and run share the pool, and SIGKILL ends a worker and frees its place",
    SEVERAL_STARTS,
    async () => {
      const marker = newMarker();
      const { project, env } = await setUp(
        // Two live processes reap each other's lapsed leases, so a short one would not survive a busy machine.
        { sandbox: { pool_workers: 1 }, store: { lease_seconds: 6 } },
        {
          ...shellTool("hang", sleeper(marker)),
          ...commandTool("hasty", ["true"], {}, { timeout_seconds: 1 }),
          ...commandTool("patient", ["true"]),
        },
      );
      const run = async (tool) => {
        const input = JSON.stringify(orders([tool, {}]));
        const { json } = await sekisho(["run", "clerk", "--input", input, "--project", project.dir], { env });
        return resultsOf({ body: json })[0];
      };
      const server = await up(project, { env });
      server.call(orders(["hang", {}])).catch(() => {});
      await until(() => isSleeping(marker));
      expect(await run("hasty")).toMatchObject({
        code: "tool_unavailable",
        detail: expect.stringContaining("pool"),
        effects: "none",
      });
      await server.kill();
      await until(() => commandLinesWith(marker).length === 0);
      expect(await run("patient")).toMatchObject({ status: "success" });
    },
  );

  test("a resumed run whose agent is gone gets today's tier, with its files", SEVERAL_STARTS, async () => {
    const service = await startService((_, count) => (count === 1 ? never() : {}));
    const { project, env } = await setUp(
      { sandbox: { tier: "none" }, store: { lease_seconds: 2 }, http: { agent: "clerk" } },
      {
        "agents/all.symbi": "agent clerk() {}\n",
        "data/in.txt": "given\n",
        ...httpTool("wait", service.url, {}, READ),
        ...extended(shellTool("look", "cat data/in.txt; ls", READ), {
          filesystem: { read: ["data/in.txt"] },
        }),
      },
    );
    const first = await up(project, { env });
    const { key } = await first.call(orders(["look", {}], ["wait", {}], ["look", {}]), { detached: true });
    await until(() => service.requests.length === 1);
    await first.kill();
    project.deploy({
      settings: { sandbox: { tier: "tier1" }, http: { agent: "successor" } },
      files: { "agents/all.symbi": "agent successor() {}\n" },
    });
    const [before, , after] = resultsOf(await (await up(project, { env })).settled(key));
    expect(before.results.raw_output).toMatch(/^given\n.*sekisho\.toml/s);
    expect(after.results.raw_output).toBe("given\ndata\n");
  });
});

describeWith({ ...RUNSC, ...BUSYBOX }, "on gVisor", () => {
  test("an agent that asks for tier2 gets its kernel", async () => {
    const { project, env } = await setUp(
      {},
      {
        "agents/clerk.symbi": 'agent clerk() { with sandbox = "gvisor" {} }',
        ...shellTool("kernel", "busybox dmesg"),
      },
    );
    const [result] = resultsOf(await (await up(project, { env })).call(orders(["kernel", {}])));
    expect(result.results.raw_output).toContain("gVisor");
  });
});

describeAsRootWith(PODMAN, "on Podman", () => {
  test("a command runs in the image, and its container is gone by the reply", async () => {
    const engine = setUpPodman();
    onCleanup(engine.remove);
    const { project, env } = await setUp(
      { sandbox: { image: engine.image } },
      shellTool("where", "readlink /bin/ls"),
    );
    const server = await up(project, { env: { ...env, ...engine.env } });
    const [result] = resultsOf(await server.call(orders(["where", {}])));
    expect(result.results.raw_output).toBe("busybox\n");
    expect(engine.podman("ps", "--all", "--quiet")).toBe("");
  });
});
