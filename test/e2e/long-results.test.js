import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { never, startModel, startService } from "../support/peers.js";
import { API_TOKEN, createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const NOTES = /\n\[(cut|end): .*\](\n\[For more, call read_cut_result with (.*)\])?$/;
const read = (input) => ({ name: "read_cut_result", input });

test("a model reads a long result to its end, across an approval and a crash, from one request", async () => {
  const lines = Array.from({ length: 120 }, (_, index) => `${index} 関所 é 😀`);
  const service = await startService(({ url }) => ({ body: url === "/log" ? [...lines, API_TOKEN] : {} }));
  let isStuck = false;
  // With thinking, the stand-in refuses a conversation whose tools or earlier results have changed.
  const model = await startModel(
    async ({ turn, calls }) => {
      const pieces = calls.filter(({ result }) => NOTES.test(result)).map(({ result }) => result);
      const next = JSON.parse(NOTES.exec(pieces.at(-1) ?? "")?.[3] ?? "null");
      const opaque = `thought ${turn}`;
      if (turn === 0) return { opaque, calls: [{ name: "log" }, { name: "page" }] };
      if (turn === 1) {
        return {
          opaque,
          calls: [read({ ...next, result: "other" }), read({ ...next, offset: 1e9 }), read(next)],
        };
      }
      if (turn === 3 && !isStuck) {
        isStuck = true;
        return never();
      }
      if (next) return { opaque, calls: [read(next)] };
      return { text: pieces.map((piece) => piece.replace(NOTES, "")).join("") };
    },
    { format: "anthropic" },
  );
  const project = await createProject({
    settings: { store: { lease_seconds: 2 }, agents: { clerk: { max_result_bytes: 601 } } },
    files: {
      ...httpTool("log", `${service.url}/log`),
      ...httpTool("page", `${service.url}/page`, {}, { human_approval: true }),
      "policies/all.cedar": PERMIT_ALL,
    },
  });
  const first = await up(project, { env: model.env });
  const { key } = await first.call(undefined, { detached: true });
  const [approval] = await until(async () => {
    const { body } = await first.api("/api/v1/approvals");
    return body.length > 0 && body;
  });
  await first.api(`/api/v1/approvals/${approval.id}/approve`, { method: "POST" });
  await until(() => isStuck);
  await first.kill();

  const second = await up(project, { env: model.env });
  const { body } = await second.settled(key);
  expect(JSON.parse(body.response).results).toEqual([...lines, "[REDACTED]"]);
  expect(service.requests.map(({ url }) => url)).toEqual(["/log", "/page"]);
  expect(body.tool_runs.slice(2, 5)).toMatchObject([
    { outcome: "refused", output_preview: expect.stringContaining("result must be") },
    { outcome: "refused", output_preview: expect.stringContaining("offset must be") },
    { tool: "read_cut_result", outcome: "success" },
  ]);

  const file = join(project.dir, "export.jsonl");
  await sekisho(["audit", "export", "--id", key, "--out", file, "--project", project.dir]);
  const text = readFileSync(file, "utf8");
  const exported = JSON.parse(text.trimEnd().split("\n").at(-1));
  const [, kept] = /"kept":"(\w+)"/.exec(exported.journal);
  expect(JSON.parse(exported.contents[kept])).toBe(body.response);
  expect(text).not.toContain(API_TOKEN);
});
