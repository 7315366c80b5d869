import { beforeAll, expect, test } from "vitest";
import { startService } from "../support/peers.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { createProject, httpTool, PERMIT_ALL, postgresSettings } from "../support/project.js";
import { startRelay } from "../support/relay.js";
import { up } from "../support/sekisho.js";

const RUNS = 200;
const LIMIT = 1000;
const POLICY = `${PERMIT_ALL}
forbid (principal, action == Action::"tool_call::refund", resource) when { context.day.totals.amount > ${LIMIT} };`;

let service;
let projects;
let nodes;
let shared;

const sentTo = (tool) => service.requests.filter(({ url }) => url === `/${tool}`);
const race = (count, body) =>
  Promise.all(Array.from({ length: count }, (_, index) => nodes[index % nodes.length].call(body)));

async function daysOf(replies) {
  const days = [];
  for (const { key } of replies) {
    const { journal } = (await nodes[0].api(`/api/v1/invocations/${key}`)).body;
    const decided = journal.flatMap(({ events }) => events).filter(({ type }) => type === "decided");
    expect(decided).toHaveLength(1);
    days.push(decided[0].context.day);
  }
  return days;
}

describeWithPostgres("daily totals on two nodes", () => {
  beforeAll(async () => {
    shared = await postgresSettings((await startPostgres()).url);
    service = await startService();
    const newProject = () =>
      createProject({
        settings: { ...shared, http: { concurrency: RUNS }, agents: { clerk: { mode: "script" } } },
        files: {
          "agents/clerk.symbi": `agent clerk(body: JSON) -> String {
            if body.tool == "refund" { refund(7); } else { grant(3); }
            return "sent";
          }`,
          ...httpTool("refund", `${service.url}/refund`, { amount: "integer" }),
          ...httpTool("grant", `${service.url}/grant`, { amount: "integer" }),
          "policies/main.cedar": POLICY,
        },
      });
    projects = [await newProject(), await newProject()];
    nodes = await Promise.all(projects.map((project) => up(project)));
  });

  test("racing runs use all of a limit and never pass it, each seeing a total of its own", async () => {
    const replies = await race(RUNS, { tool: "refund" });
    const allowed = Math.floor(LIMIT / 7);
    expect(sentTo("refund")).toHaveLength(allowed);
    const totals = (await daysOf(replies)).map(({ totals }) => totals.amount);
    expect(totals.sort((left, right) => left - right)).toEqual(
      Array.from({ length: RUNS }, (_, index) => 7 * (Math.min(index, allowed) + 1)),
    );
  });

  test("calls that no policy checked are all in the total once one does", async () => {
    await race(60, { tool: "grant" });
    const limit = `forbid (principal, action == Action::"tool_call::grant", resource) when { context.day.calls > 60 };`;
    projects[0].deploy({ files: { "policies/grants.cedar": limit } });
    expect((await nodes[0].api("/api/v1/reload", { body: {} })).status).toBe(200);
    expect(await daysOf(await race(1, { tool: "grant" }))).toEqual([{ calls: 61, totals: { amount: 183 } }]);
    expect(sentTo("grant")).toHaveLength(60);
  });

  test("a checked call is sent and counted once though the answer to its intent's commit is lost", async () => {
    const relay = await startRelay(shared.store.url);
    const limit = `forbid (principal, action == Action::"tool_call::grant", resource) when { context.day.calls > 61 };`;
    projects[1].deploy({
      settings: { store: { url: relay.url } },
      files: { "policies/grants.cedar": limit },
    });
    await nodes[1].stop();
    const node = await up(projects[1]);
    relay.loseCommitOf("INSERT INTO totals");
    const replies = [await node.call({ tool: "grant" }), await node.call({ tool: "grant" })];
    expect([relay.lostCommits(), sentTo("grant").length]).toEqual([1, 61]);
    expect((await daysOf(replies)).map(({ calls }) => calls)).toEqual([61, 62]);
  });
});
