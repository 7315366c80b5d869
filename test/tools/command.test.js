import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { BUBBLEWRAP, describeWith } from "../support/programs.js";
import { until } from "../support/until.js";
import { toolOf } from "../toolclad/support.js";
import { authorize, SECRET, setUp, summary, tempFolder, timeOut } from "./support.js";

vi.mock("node:dns/promises", async (original) => ({
  ...(await original()),
  lookup: async (name) => [{ address: name === "inside.test" ? "10.0.0.1" : "8.8.8.8", family: 4 }],
}));

const exec = (...argv) => `[command]\nexec = ${JSON.stringify(argv)}\n`;
const script = (code, ...argv) => `allow_interpreter = true\n${exec("sh", "-c", code, "sh", ...argv)}`;
const TOKEN = 'env.TOKEN = "{_secret:token}"\n';

function put(folder, path, text) {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  writeFileSync(join(folder, path), text, { mode: 0o755 });
}

describeWith(BUBBLEWRAP, "a command", () => {
  test("gets each value as one literal entry", async () => {
    const text = "a b; $(id) '\"\n*";
    const manifest = `${exec("printf", "[%s]", "{text}", "{_scan_id}")}[args]\ntext.type = "literal_text"`;
    const { output } = await setUp().run(manifest, { text });
    expect(output).toMatchObject({ exit_code: 0, results: { raw_output: `[${text}][${output.scan_id}]` } });
  });

  test("gets an object as JSON, and a repeated list as its items", async () => {
    const args = '[args]\ndoc.type = "object"\nitems = { type = "array", style = "repeated" }';
    const input = { doc: { a: [null] }, items: ["b c", "$(id)"] };
    const { output } = await setUp().run(exec("printf", "<%s>", "{doc}", "{items}") + args, input);
    expect(output.results.raw_output).toBe('<{"a":[null]}><b c><$(id)>');
  });

  test("fails knowably by its exit code, with a secret that it echoes redacted", async () => {
    const { run } = setUp();
    const manifest = script('echo "$TOKEN"; echo "bad $TOKEN" >&2; exit 3') + TOKEN;
    expect(await run(manifest)).toMatchObject({
      kind: "error",
      problem: {
        code: "tool_failed",
        detail: "The program exited with code 3.",
        effects: "unknown",
        untrusted_tool_output: { stdout: "[REDACTED]\n", stderr: "bad [REDACTED]\n" },
      },
    });
    expect(summary(await run(`effect = "read"\n${manifest}`))).toBe("error tool_failed none");
    expect(summary(await run(exec("no-such-program")))).toBe("error tool_misconfigured none");
  });

  test("is in doubt where it is stopped, and frees its worker", async () => {
    const { run, workers } = setUp();
    expect(await timeOut((order) => run(exec("sleep", "60"), {}, order))).toBe(
      "in_doubt tool_timeout unknown",
    );
    expect(summary(await run(`${exec("yes")}[output]\nmax_bytes = 10`))).toBe(
      "in_doubt tool_limit_exceeded unknown",
    );
    expect(workers.size).toBe(0);
  });

  test("has no effects while it waits for the pool", async () => {
    const { run, workers } = setUp({ settings: { pool_workers: 1 } });
    void run(exec("sleep", "600"));
    await until(() => workers.size === 1);
    expect(summary(await run(exec("true"), {}, { timeoutMs: 50 }))).toBe("error tool_unavailable none 1");
  });

  test("says so where its cleanup is not confirmed", async () => {
    const { sandbox } = setUp();
    const start = async (...request) => {
      const { worker } = await sandbox.start(...request);
      const exited = worker.exited.then((exit) => ({ ...exit, cleanedUp: false }));
      return { ok: true, worker: { ...worker, exited, stop: () => worker.stop() } };
    };
    const outcome = await setUp({ sandbox: { start } }).run(exec("true"));
    expect(summary(outcome)).toBe("cleanup_failed tool_misconfigured unknown");
  });

  test("runs under the tighter of its own and its agent's limits", async () => {
    const { dispatcher } = setUp();
    const tool = toolOf(`limits.nofile = 100\n${script("ulimit -n")}`);
    const limitUnder = async (openFiles) => {
      const order = {
        ...(await authorize(tool)).redeem(),
        sandbox: { tier: "tier1", limits: { openFiles } },
      };
      const { output } = await dispatcher.dispatch({ redeem: () => order }, new AbortController().signal);
      return output.results.raw_output;
    };
    expect([await limitUnder(200), await limitUnder(50)]).toEqual(["100\n", "50\n"]);
  });

  test("shows no part of a secret that lies across a limit", async () => {
    const code = 'i=0; while [ $i -lt 5000 ]; do printf %s "$TOKEN"; i=$((i+1)); done';
    const { output } = await setUp().run(`${script(code)}${TOKEN}[output]\nmax_bytes = 50000`);
    expect(output.output_truncated).toBe(true);
    expect(output.results.raw_output).toMatch(/^[[\]REDACT]+$/);
  });

  test("may be an executor in the project, whose files become redacted evidence", async () => {
    const { run, projectDir, evidenceDir } = setUp();
    put(
      projectDir,
      "bin/wrap",
      '#!/bin/sh\necho "$TOOLCLAD_ARG_MAX_ROWS"\necho "$TOKEN" > "$TOOLCLAD_OUTPUT_DIR/log"',
    );
    const manifest = `[command]\nexecutor = "bin/wrap"\n${TOKEN}[args]\nmax-rows.type = "integer"`;
    const { output } = await run(manifest, { "max-rows": 4 });
    expect(output.results.raw_output).toBe("4\n");
    expect(readFileSync(join(evidenceDir, output.scan_id, "log"), "utf8")).toBe("[REDACTED]\n");
  });

  test("may write its output to a file, but not point to one of the host's", async () => {
    const { run, projectDir } = setUp();
    const written = await run(
      `${script('echo "$1"; echo "[1]" > "$1"', "{_output_file}")}[output]\nformat = "json"`,
    );
    expect(written.output.results).toEqual([1]);
    put(projectDir, "private", "private");
    const linked = await run(script(`ln -s ${projectDir}/private "$1"; printf %s "$1"`, "{_output_file}"));
    expect(linked.output.results.raw_output).toMatch(/output\.txt$/);
    expect(existsSync(dirname(linked.output.results.raw_output))).toBe(false);
  });

  test("may have a parser of its own", async () => {
    const { run, projectDir } = setUp();
    put(projectDir, "bin/count", '#!/bin/sh\necho "[$(wc -c < "$1"), $(wc -l)]"');
    const manifest = (parser) => `${exec("echo", "abc")}[output]\nparser = "${parser}"`;
    expect((await run(manifest(`custom:${projectDir}/bin/count`))).output.results).toEqual([4, 1]);
    expect(summary(await run(manifest("bin/absent")))).toBe("error tool_output_invalid applied");
  });

  test("with a network is not given a host name that resolves to a private address", async () => {
    const { run } = setUp();
    const manifest = `network_egress = true\n${exec("echo", "{url}")}[args]\nurl.type = "url"`;
    expect(summary(await run(manifest, { url: "https://outside.test" }))).toBe("ok");
    const { problem } = await run(manifest, { url: "https://inside.test" });
    expect(problem).toMatchObject({ effects: "none", errors: [{ field: "url", code: "internal_target" }] });
  });
});

describeWith(BUBBLEWRAP, "[filesystem]", () => {
  const PATHS =
    '[args]\nfrom.type = "path"\nto.type = "path"\n[filesystem]\nread = ["{from}"]\ncreate = ["{to}"]\n';

  test.each(["tier1", "none"])(
    "lets a command in %s read and create the files that it names",
    async (tier) => {
      const { run, projectDir } = setUp({ settings: { tier } });
      put(projectDir, "data/in.txt", "hello");
      const copy = () =>
        run(exec("cp", "{from}", "{to}") + PATHS, { from: "data/in.txt", to: "out/a.txt" }, { tier });
      expect(summary(await copy())).toBe("ok");
      expect(readFileSync(join(projectDir, "out/a.txt"), "utf8")).toBe("hello");
      expect((await copy()).problem).toMatchObject({ effects: "none", errors: [{ field: "to" }] });
    },
  );

  test("shows nothing else, and takes back the file of a call that failed", async () => {
    const { run, projectDir } = setUp();
    put(projectDir, "data/in.txt", "hello");
    put(projectDir, "data/other.txt", "other");
    const manifest = `${script("ls data; head -c 99 /dev/zero > out/a")}${PATHS}max_file_bytes = 10`;
    const { problem } = await run(manifest, { from: "data/in.txt", to: "out/a" });
    expect(problem.effects).toBe("unknown");
    expect(readdirSync(join(projectDir, "out"))).toEqual([]);
    expect((await run(exec("ls", "data") + PATHS, { from: "data/in.txt" })).output.results.raw_output).toBe(
      "in.txt\n",
    );
  });

  test("never opens the project's secrets, its rules or a way out of it", async () => {
    const { run, projectDir } = setUp();
    const outside = tempFolder();
    const closed = [".env", ".sekisho/key", "secrets/secrets.json", "mcp-config.toml"];
    for (const path of closed) put(projectDir, path, SECRET);
    put(outside, "file", "outside");
    symlinkSync(outside, join(projectDir, "away"));
    symlinkSync(".env", join(projectDir, "alias"));
    const inputs = [
      ...[...closed, ".", "absent", "away/file", "alias"].map((from) => ({ from })),
      ...["policies/allow.cedar", "toolclad.toml", "away/new"].map((to) => ({ to })),
    ];
    for (const input of inputs) {
      expect(summary(await run(exec("true") + PATHS, input)), JSON.stringify(input)).toBe(
        "error invalid_arguments none",
      );
    }
    expect(readdirSync(outside)).toEqual(["file"]);
  });

  test("is implied by a credential_file, which must exist", async () => {
    const { run, projectDir } = setUp();
    put(projectDir, "users.txt", "root");
    const manifest = `${exec("cat", "{list}")}[args]\nlist.type = "credential_file"`;
    expect((await run(manifest, { list: "users.txt" })).output.results.raw_output).toBe("root");
    expect(summary(await run(manifest, { list: "absent.txt" }))).toBe("error invalid_arguments none");
  });
});
