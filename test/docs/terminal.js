import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { temporaryFolder, writeFiles } from "../support/project.js";
import { COMMAND } from "../support/sekisho.js";
import { until } from "../support/until.js";

const onFreePorts = (command) => `#!/bin/sh
case $1 in
  up | dev) set -- "$@" --http-port 0 --port 0 ;;
  mock) set -- "$@" --port 0 ;;
esac
exec "${process.execPath}" "${command}" "$@"
`;

/**
 * Types the manual's shell blocks into `sh` in the folder `cwd`, with the built command on PATH. Servers take
 * free ports, so a block's addresses and absolute paths are swapped for those in `swaps`.
 */
export function openTerminal(cwd, { env, swaps = {}, folders = [], command = COMMAND } = {}) {
  const bin = temporaryFolder();
  writeFiles(bin, { sekisho: onFreePorts(command) });
  chmodSync(join(bin, "sekisho"), 0o755);
  const PATH = [bin, ...folders, process.env.PATH].join(delimiter);

  function start({ place, text }, variables) {
    const unswapped = text.match(/127\.0\.0\.1:\d+/g)?.filter((address) => !(address in swaps));
    expect(unswapped ?? [], `${place} would reach a server that is not the test's`).toEqual([]);
    const script = Object.entries(swaps).reduce((all, [from, to]) => all.replaceAll(from, to), text);
    // In a session of its own, it has no terminal to prompt on, and one signal reaches all that it started.
    const child = spawn("sh", ["-euc", script], { cwd, env: { PATH, ...env, ...variables }, detached: true });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) {
      child[name].setEncoding("utf8").on("data", (chunk) => {
        output[name] += chunk;
      });
    }
    const closed = once(child, "close").then(([code]) => {
      output.code = code;
    });
    const signal = (name) => {
      try {
        if (output.code === undefined) process.kill(-child.pid, name);
      } catch (error) {
        if (error.code !== "ESRCH") throw error;
      }
      return closed;
    };
    onCleanup(() => signal("SIGKILL"));
    return { child, output, closed, signal };
  }

  return {
    swaps,
    /** Runs a block to its end, which must be the exit `code`. */
    async run(block, variables, { code = 0, input } = {}) {
      const { child, output, closed } = start(block, variables);
      child.stdin.end(input);
      await closed;
      expect(output.code, `${block.place}\n${output.stdout}${output.stderr}`).toBe(code);
      return output;
    },
    /** Starts a block that leaves something running, and gives its output, which goes on growing. */
    leave: (block) => start(block).output,
    /** Runs a block that ends in `sekisho dev`, which later blocks then reach. `printed` waits for its output. */
    async develop(block) {
      const { output } = start(block);
      const printed = async (pattern) => {
        await until(() => pattern.test(output.stdout) || output.code !== undefined).catch(() => {});
        expect(output.stdout, output.stderr).toMatch(pattern);
        return pattern.exec(output.stdout);
      };
      const [, url, apiUrl] = await printed(/Serving .* at (\S+)\. The console is at (\S+)\.\n/);
      Object.assign(swaps, { "127.0.0.1:8081": new URL(url).host, "hook send": `hook send --url ${url}` });
      return { url, apiUrl, output, printed };
    },
    /** Runs a block that ends in a server. Later blocks reach it at `address`, and `stop` is Ctrl-C. */
    async serve(block, address = "127.0.0.1:8081") {
      const { output, signal } = start(block);
      const listening = () => /^\{.*"listening".*\n/m.exec(output.stdout);
      await until(() => listening() || output.code !== undefined);
      expect(listening(), `${block.place}\n${output.stdout}${output.stderr}`).toBeTruthy();
      const { url, api_url: apiUrl } = JSON.parse(listening()[0]);
      swaps[address] = new URL(url).host;
      return { url, apiUrl, output, stop: () => signal("SIGINT") };
    },
  };
}
