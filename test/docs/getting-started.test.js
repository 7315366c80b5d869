import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { startModel } from "../support/peers.js";
import { BUBBLEWRAP, describeWith } from "../support/programs.js";
import { temporaryFolder, writeFiles } from "../support/project.js";
import { COMMAND } from "../support/sekisho.js";
import { until } from "../support/until.js";
import { blocksOf } from "./blocks.js";

describeWith({ ...BUBBLEWRAP, curl: "apt-get install curl" }, "getting started", () => {
  test("works step by step as written, on free ports", async () => {
    const model = await startModel(({ calls }) =>
      calls[0]
        ? { text: JSON.parse(calls[0].result).results.raw_output.trim() }
        : { calls: [{ name: "weekday", input: { day: "2027-03-14" } }] },
    );
    const [cwd, bin] = [temporaryFolder(), temporaryFolder()];
    writeFiles(bin, { sekisho: `#!/bin/sh\nexec "${process.execPath}" "${COMMAND}" "$@"\n` });
    chmodSync(join(bin, "sekisho"), 0o755);
    const options = { cwd, env: { PATH: `${bin}:${process.env.PATH}`, ...model.env } };
    let url;
    let printed = "";
    for (const { file, text } of blocksOf(["docs/getting-started.md"], "sh", "toml", "cedar")) {
      if (file) writeFiles(cwd, { [file]: text });
      else if (text === "sekisho up\n") url = await startServer(options);
      else
        printed += (
          await promisify(execFile)("sh", ["-ec", text.replace("http://127.0.0.1:8081", url)], options)
        ).stdout;
    }
    expect(printed).toMatch(/0 errors.*"response":"Sunday".*"verdict": "complete".*"text": "Hello"/s);
  });
});

async function startServer(options) {
  const server = spawn("sekisho", ["up", "--http-port", "0", "--port", "0"], options);
  onCleanup(() => server.kill() && once(server, "close"));
  let log = "";
  server.stdout.on("data", (chunk) => {
    log += chunk;
  });
  return until(() => /"url":"([^"]+)"/.exec(log)?.[1]);
}
