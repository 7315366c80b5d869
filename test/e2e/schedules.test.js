import { expect, test } from "vitest";
import { listed } from "../support/hooks.js";
import { startModel } from "../support/peers.js";
import { createProject } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const agentWith = (...schedules) => ({
  "agents/clerk.symbi": [
    'agent clerk(body: JSON) -> String { with timeout = "1m" { return "Done." } }',
    ...schedules,
  ].join("\n"),
});

test("each occurrence runs once, across two processes and a time with none", {
  timeout: 120_000,
}, async () => {
  const model = await startModel([{ text: "Reported." }]);
  const asked = (prompt) => model.requests.filter(({ user }) => user.startsWith(prompt));
  const timesOf = (prompt) =>
    asked(prompt).map(({ user }) => Date.parse(/"scheduled_at": "(.+)"/.exec(user)[1]));
  const ticks = 'schedule ticks { cron "* * * * * *"  prompt "Tick"  input: { region: "eu" } }';
  const off = 'schedule off { cron "* * * * * *"  prompt "Off"  enabled false }';
  const edited = (cron) => `schedule edited { cron "${cron}"  prompt "Edited" }`;
  const project = await createProject({ files: agentWith(ticks, off, edited("0 0 0 1 1 * 2099")) });
  const pair = await Promise.all([up(project, { env: model.env }), up(project, { env: model.env })]);
  await until(() => asked("Tick").length >= 2);
  await Promise.all(pair.map((server) => server.stop()));
  const stoppedAt = Date.now();
  await until(() => Date.now() > stoppedAt + 1000);

  const deployedAt = Date.now();
  project.deploy({ files: agentWith(ticks, off, edited("* * * * * *")) });
  const server = await up(project, { env: model.env });
  const startedAt = Date.now();
  await until(() => asked("Edited").length > 0 && Math.max(...timesOf("Tick")) > startedAt);
  expect((await listed(server, "invocations", { route: "schedule:ticks" }))[0].caller).toBe("schedule:ticks");
  await server.stop();

  const times = timesOf("Tick").toSorted();
  expect(times).toEqual(times.map((_, index) => times[0] + index * 1000));
  expect(asked("Tick")[0].user).toContain('"region": "eu"');
  expect(asked("Off")).toEqual([]);
  expect(Math.min(...timesOf("Edited"))).toBeGreaterThan(deployedAt);
});

test("after two days with no server, the last day is made up for and the rest is recorded", async () => {
  const hoursAgo = (hours) => new Date(Date.now() - hours * 3_600_000);
  const [recent, old, unknown] = [1, 30, 60].map((hours) => hoursAgo(hours).toISOString());
  // Half an hour from the present minute, so that none falls due during the test.
  const minute = (new Date().getUTCMinutes() + 30) % 60;
  const project = await createProject({
    settings: { agents: { clerk: { mode: "script" } } },
    files: agentWith(
      `schedule hourly { cron "${minute} * * * *" }`,
      ...Object.entries({ recent, old, unknown }).map(([name, at]) => `schedule ${name} { at "${at}" }`),
    ),
  });
  const slowClock = "data:text/javascript,const{now}=Date;Date.now=()=>now()-48*3600000";
  await (await up(project, { env: { NODE_OPTIONS: `--import=${slowClock}` } })).stop();

  const server = await up(project);
  const routesIn = async (list) => (await listed(server, list)).map(({ route }) => route).sort();
  await until(async () => (await routesIn("invocations")).includes("schedule:recent"));
  expect(await routesIn("invocations")).toEqual([...Array(24).fill("schedule:hourly"), "schedule:recent"]);
  expect(await routesIn("deliveries")).toEqual(["schedule:hourly", "schedule:old"]);
  expect(await listed(server, "deliveries", { route: "schedule:old" })).toMatchObject([
    { status: "ignored", reason: expect.stringContaining(`from ${old}`) },
  ]);
});

test("check gives the file and line of a schedule that is invalid, or never due", async () => {
  const files = agentWith(
    'schedule minute { cron "61 * * * *" }',
    'schedule date { cron "2030-01-01T00:00:00" }',
    'schedule disabled { cron "daily"  enabled false }',
    'schedule february { cron "0 0 30 2 *" }',
    'schedule past { at "2020-01-01T00:00:00Z" }',
    'schedule fine { cron "0 9 * * MON-FRI"  timezone "Asia/Tokyo" }',
  );
  const { code, json } = await sekisho([
    "check",
    "--json",
    "--project",
    (await createProject({ files })).dir,
  ]);
  const problems = json.problems.filter(
    ({ file, severity }) => file === "agents/clerk.symbi" && severity !== "note",
  );
  expect(code).toBe(1);
  expect(problems).toMatchObject([
    { line: 2, severity: "error", message: expect.stringContaining("minute: 61") },
    { line: 3, severity: "error", message: expect.stringContaining('goes in "at"') },
    { line: 4, severity: "error" },
    { line: 5, severity: "warning", code: "schedule_never_due" },
    { line: 6, severity: "warning", message: expect.stringContaining("has passed") },
  ]);
});
