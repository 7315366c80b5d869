import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { createMetrics } from "../../src/operator/metrics.ts";
import { describeWith } from "../support/programs.js";
import { temporaryFolder } from "../support/project.js";

const RULES = fileURLToPath(new URL("../../deploy/alerts.yml", import.meta.url));
const text = readFileSync(RULES, "utf8");

/** For each alert, its series with their values while all is well, and while it is not. */
const CASES = {
  SekishoDown: [['up{job="sekisho"}', "1x60", "0x60"]],
  SekishoStoreDown: [["sekisho_store_up", "1x60", "0x60"]],
  SekishoNeedsOperator: [
    ['sekisho_inbox_items{kind="unresolved"}', "0x60", "1x60"],
    ['sekisho_inbox_items{kind="approvals"}', "5x60", "5x60"],
  ],
  SekishoRunsFailing: [
    ['sekisho_runs_total{agent="a",status="failed"}', "0+1x60", "0+5x60"],
    ['sekisho_runs_total{agent="a",status="completed"}', "0+10x60", "0+10x60"],
  ],
  SekishoToolFailing: [
    ['sekisho_tool_outcomes_total{tool="t",outcome="credential_refused"}', "0+1x60", "0+5x60"],
    ['sekisho_tool_outcomes_total{tool="t",outcome="succeeded"}', "0+10x60", "0+10x60"],
  ],
  SekishoHookRefusing: [
    ['sekisho_refusals_total{route="hook:h",code="invalid_signature"}', "1x60", "0+1x60"],
    ['sekisho_refusals_total{route="direct",code="unauthorized"}', "0+9x60", "0+9x60"],
  ],
  SekishoSpendingHigh: [['sekisho_cost_usd_total{agent="a"}', "0+0.1x60", "0+1x60"]],
};

test("every rule has a case, and names only metrics that exist", () => {
  expect(text.match(/(?<=alert: )\w+/g)).toEqual(Object.keys(CASES));
  const { registry } = createMetrics();
  expect(text.match(/sekisho_\w+/g).filter((name) => !registry.getSingleMetric(name))).toEqual([]);
});

describeWith({ promtool: "apt-get install prometheus" }, "the alert rules", () => {
  test("fire on their fault, and only then", () => {
    const tests = Object.entries(CASES).flatMap(([name, inputs]) =>
      [false, true].map((isFaulty) => ({
        interval: "1m",
        input_series: inputs.map(([series, well, faulty]) => ({ series, values: isFaulty ? faulty : well })),
        promql_expr_test: [
          {
            expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
            eval_time: "40m",
            exp_samples: isFaulty ? [{ labels: `{alertname="${name}"}`, value: 1 }] : [],
          },
        ],
      })),
    );
    const file = join(temporaryFolder(), "alerts.test.yml");
    writeFileSync(file, JSON.stringify({ rule_files: [RULES], tests }));
    const { status, stdout, stderr } = spawnSync("promtool", ["test", "rules", file], { encoding: "utf8" });
    expect(status, stdout + stderr).toBe(0);
  });
});
