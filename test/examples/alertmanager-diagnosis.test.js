import { expect, test } from "vitest";
import { eventIn, outcomesOf, runsOf, settledRun } from "../support/hooks.js";
import { BUBBLEWRAP, describeWith } from "../support/programs.js";
import { temporaryFolder, writeFiles } from "../support/project.js";
import { until } from "../support/until.js";
import { keyIn, openExample } from "./support.js";

const ALERTMANAGER = { "prometheus-alertmanager": "apt-get install prometheus-alertmanager" };

describeWith({ ...BUBBLEWRAP, ...ALERTMANAGER }, "alertmanager-diagnosis", () => {
  test("reads the log of the service that a real Alertmanager reports", async () => {
    const script = (conversation) => {
      const { service } = eventIn(conversation).commonLabels;
      const calls = [
        { name: "tail_log", input: { service, lines: 1 } },
        { name: "search_log", input: { service, text: "POOL_SIZE=2 (" } },
        { name: "tail_log", input: { service: "payroll" } },
      ];
      return conversation.turn === 0 ? { calls } : { text: "The pool was shrunk." };
    };
    const { dir, read, server, model, terminal, block } = await openExample("alertmanager-diagnosis", {
      script,
    });
    const config = read("alertmanager.yml").replace("http://127.0.0.1:8081", server.url);
    expect(config).toContain(server.url);
    writeFiles(dir, { "alertmanager.yml": config });
    terminal.swaps["127.0.0.1:9093"] = "127.0.0.1:0";
    terminal.swaps["$(mktemp -d)"] = temporaryFolder();
    const output = terminal.leave(block("--config.file"));
    terminal.swaps["127.0.0.1:9093"] = await until(
      () => /"Listening on" address=(\S+)\s/.exec(output.stderr)?.[1],
    );
    await terminal.run(block("amtool"));

    const { invocation_id } = await until(async () => (await runsOf(server, "alerts"))[0]);
    const run = await settledRun(server, invocation_id);
    expect(run).toMatchObject({ state: "completed", effects: "none" });
    expect(outcomesOf(run)).toEqual(["success", "success", "refused"]);
    expect(
      model.requests[1].calls.slice(0, 2).map(({ result }) => JSON.parse(result).results.raw_output),
    ).toEqual([
      "2026-03-02T03:12:16Z ERROR POST /orders 503: connection pool exhausted\n",
      "2:2026-03-02T03:12:04Z INFO  reloaded settings: db.pool_size=2 (was 20)\n",
    ]);

    const sample = await settledRun(server, keyIn(await terminal.run(block("hook send"))));
    expect(outcomesOf(sample)).toEqual(outcomesOf(run));
  });
});
