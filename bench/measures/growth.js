// How cost grows with the size of a project, and with the length of a conversation.
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Pool } from "undici";
import { directCall, drive, driveRuns, interleave } from "../load.js";
import { writeProject } from "../project.js";
import { atMost, plain } from "../report.js";
import { startSekisho } from "../systems.js";

const AGENTS = 5;
const TURNS = 400;

const manifest = (name, method, url) => `[tool]
name = "${name}"
version = "1.0.0"
description = "One of many."
[args]
amount = { type = "integer", default = 1 }
[http]
method = "${method}"
url = "${url}"`;

/** The usual project with five agents, and `count` more tools that each have a permit of their own. */
function writeLargeProject(servicesUrl, count) {
  const dir = writeProject(servicesUrl);
  const write = (file, text) => appendFileSync(join(dir, file), text);
  for (let n = 1; n < AGENTS; n++)
    write(`agents/other${n}.symbi`, `agent other${n}(body: JSON) -> String {}\n`);
  for (let n = 0; n < count; n++) {
    write(`tools/tool${n}.clad.toml`, manifest(`tool${n}`, "POST", `${servicesUrl}/tool${n}/{amount}`));
    write(
      "policies/many.cedar",
      `permit (principal, action == Action::"tool_call::tool${n}", resource)
       when { principal != Agent::"clerk" && context.invocation.arguments.amount < ${100 + n} };\n`,
    );
  }
  return dir;
}

export async function largeProject(services, { rounds }) {
  const start = (count) => async () => {
    const dir = writeLargeProject(services.url, count);
    const startedAt = performance.now();
    const server = await startSekisho(dir, services.url);
    await driveRuns(services, server, { connections: 1, count: 1 });
    const seconds = (performance.now() - startedAt) / 1000;
    await server.stop();
    return seconds;
  };
  const { small, large } = await interleave(rounds, { small: start(50), large: start(500) });
  return [
    atMost("Starting with 500 tools and 500 policies, to 50 of each", large / small, 10, "×"),
    atMost("Starting with 500 of each", large, 5, " s"),
  ];
}

/** The CPU that this process needs only to write and send a conversation that grows by one result each turn. */
async function cpuToSend(services) {
  const pool = new Pool(services.url);
  const post = async (path, body) => (await pool.request({ path, method: "POST", body })).body.text();
  const messages = [];
  const before = process.cpuUsage();
  for (let turn = 0; turn < TURNS; turn++) {
    const reply = JSON.parse(await post(`/turns/${TURNS}`, JSON.stringify({ messages })));
    messages.push(reply.choices[0].message, { role: "tool", content: await post("/page") });
  }
  const { user, system } = process.cpuUsage(before);
  await pool.destroy();
  return (user + system) / 1e6;
}

export async function longConversation(services, { rounds }) {
  const dir = writeProject(services.url);
  writeFileSync(join(dir, "tools/page.clad.toml"), manifest("page", "GET", `${services.url}/page`));
  writeFileSync(
    join(dir, "policies/page.cedar"),
    'permit (principal, action == Action::"tool_call::page", resource);',
  );
  appendFileSync(
    join(dir, "sekisho.toml"),
    `\n[agents.clerk]\nmax_iterations = ${TURNS}\nmax_total_tokens = 10000000\ntimeout_seconds = 600\n`,
  );
  const server = await startSekisho(dir, `${services.url}/turns/${TURNS}`);
  const { ours, floor } = await interleave(rounds, {
    async ours() {
      const before = server.cpuSeconds();
      await drive(server.url, { connections: 1, count: 1, next: () => directCall(server) });
      return server.cpuSeconds() - before;
    },
    floor: () => cpuToSend(services),
  });
  await server.stop();
  return [plain("CPU for 400 model turns, to only sending their requests", ours / floor, "×")];
}
