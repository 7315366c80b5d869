import { readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openTerminal } from "../docs/terminal.js";
import { deliver, hook } from "../support/hooks.js";
import { startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL, temporaryFolder, writeFiles } from "../support/project.js";
import { sekisho, start, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

test("dev waits for a good project, loads each edit, keeps the last good one, and narrates what hook send starts", async () => {
  const service = await startService(() => ({ body: { id: "re_1" } }));
  const model = await startModel(({ turn, system }) =>
    turn === 0
      ? { calls: [{ name: "refund", input: { amount: 5 } }] }
      : { text: system.includes("Be terse") ? "Terse." : "Wordy.\n\u001b[2J" },
  );
  const filter = [
    { header_equals: ["X-GitHub-Event", "issues"] },
    { json_path: "$.action", equals: "opened" },
  ];
  const { dir } = await createProject({
    settings: {
      hooks: [hook("issues", "github", { filter })],
      agents: { clerk: { instructions: "prompts/clerk.md" } },
    },
    files: {
      ...httpTool("refund", service.url, { amount: "integer" }),
      "policies/main.cedar": PERMIT_ALL,
      "opened.json": '\uFEFF{"action": "opened"}\r\n',
      "closed.json": '{"action": "closed"}',
      "broken.json": '{"action": ',
    },
  });
  const { child, exited } = start(["dev", "--project", dir], model.env);
  let unread = "";
  child.stdout.on("data", (chunk) => {
    unread += chunk;
  });
  const printing = async (pattern) => {
    const found = await until(() => pattern.exec(unread));
    unread = unread.slice(found.index + found[0].length);
    return found;
  };
  await printing(/prompts\/clerk\.md.*\n.*The project has errors/);
  writeFiles(dir, { "prompts/clerk.md": "Be wordy." });
  const [, url] = await printing(/Serving 1 agent at (\S+)\. /);
  const send = (file, ...more) =>
    sekisho(["hook", "send", "issues", join(dir, file), "--project", dir, "--url", url, ...more]);

  expect((await send("opened.json")).stdout).toMatch(/^Accepted, as run /);
  await printing(
    /refund \{"amount":5\} is allowed by .*\n.* gave \{"id":"re_1"\}\n.* completed: "Wordy\.\\n\\u001b\[2J"\n/,
  );
  expect((await send("opened.json")).stdout).toMatch(/^Already delivered.*--new/);
  expect((await send("closed.json")).stdout).toMatch(/^Ignored\. .*\$\.action equals "opened"/);
  expect(await send("broken.json")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not valid JSON"),
  });

  // As editors save: a new file, renamed over the old one.
  writeFiles(dir, { "prompts/.clerk.md.swp": "Be terse." });
  renameSync(join(dir, "prompts/.clerk.md.swp"), join(dir, "prompts/clerk.md"));
  await printing(/Reloaded\./);
  writeFiles(dir, { "policies/new.cedar": "forbid (" });
  await printing(/policies\/new\.cedar:1.*\n.*The last good project keeps serving/);
  await send("opened.json", "--new");
  await printing(/completed: "Terse\."/);
  writeFiles(dir, {
    "policies/new.cedar": '@id("small") forbid (principal, action == Action::"tool_call::refund", resource);',
  });
  await printing(/Reloaded\./);
  await send("opened.json", "--new");
  await printing(/is refused by small/);
  expect(service.requests).toHaveLength(2);

  child.kill("SIGINT");
  expect(await exited).toBe(0);
  expect(await send("opened.json")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Nothing was sent.*sekisho dev/),
  });
});

test("hook send says whether a delivery can have arrived, and how to get past a dedupe_key", async () => {
  const project = await createProject({
    settings: { hooks: [hook("events", "standard", { dedupe_key: "$.order" })] },
    files: { "event.json": '{"order": 7}' },
  });
  const { dir } = project;
  const sendTo = (url) =>
    sekisho(["hook", "send", "events", join(dir, "event.json"), "--new", "--project", dir, "--url", url]);
  const [other, dropping] = await Promise.all([startService(), startService(() => "drop")]);
  for (const [url, words] of [
    [other.url, "other than Sekisho"],
    [other.url.replace("http:", "https:"), "Nothing was sent"],
    [dropping.url, "may have taken the delivery"],
  ])
    expect(await sendTo(url)).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });

  const { url } = await up(project, { env: (await startModel([{ text: "Done." }])).env });
  expect((await sendTo(url)).stdout).toMatch(/^Accepted/);
  expect((await sendTo(url)).stdout).toMatch(/^Already delivered.*change \$\.order in the file/);
});

test("dev says when a run waits for a model's key, and goes on once .env has one", async () => {
  const { dir } = await createProject({ settings: { hooks: [hook("events", "standard")] } });
  const { url, printed } = await openTerminal(dir).develop({ text: "sekisho dev" });
  await deliver({ url }, "events", "standard", {});
  await printed(/waits.*put a key in \.env/);
  const { env } = await startModel([{ text: "Done." }]);
  writeFiles(dir, {
    ".env": Object.entries(env)
      .map((pair) => `${pair.join("=")}\n`)
      .join(""),
  });
  await printed(/completed: "Done\."/);
});

test("a wrong template's name lists them, and writes nothing", async () => {
  const dir = temporaryFolder();
  const { code, stderr } = await sekisho(["init", "--template", "../src", "--project", dir]);
  expect([code, readdirSync(dir)]).toEqual([1, []]);
  expect(stderr).toMatch(/They are: \w/);
  expect(stderr).not.toContain("quickstart");
});
