// Serves examples/quickstart for `npm start`, and gives a tour of it. Only here does a scripted model stand in.
import { randomBytes, randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { startHttpInput } from "sekisho";
import { startModelServer } from "sekisho/testing";
import { ProjectFiles } from "../dist/project/files.js";
import { Findings } from "../dist/project/findings.js";
import { providerFromEnv } from "../dist/providers/from-env.js";
import { misledModel, refund, tour } from "./tour.js";

const { values: flags } = parseArgs({
  options: {
    project: { type: "string", default: fileURLToPath(new URL("../examples/quickstart", import.meta.url)) },
    "http-port": { type: "string", default: "8081" },
    port: { type: "string", default: "8080" },
  },
});

function environment() {
  const read = () => new ProjectFiles(flags.project, new Findings()).environment(process.env);
  const known = read();
  for (const name of ["SEKISHO_TOKEN", "SEKISHO_API_TOKEN", "SHOP_SECRET"].filter((each) => !known[each]))
    appendFileSync(join(flags.project, ".env"), `\n${name}=${randomBytes(16).toString("hex")}`, {
      mode: 0o600,
    });
  return read();
}

/** It tries to page whatever the severity, so that the gate has something to refuse. */
function scriptedTriage({ turn, user, calls }) {
  const message = { summary: user.split("\n")[0] };
  const publishTo = (topic) => ({ name: "publish", input: { topic: `topic://${topic}`, message } });
  if (turn === 0) return { calls: [publishTo("tickets"), publishTo("pager")] };
  const paged = JSON.parse(calls[1].result).status === "published";
  return {
    text: `Scripted reply: I filed a ticket${paged ? " and paged on-call" : ", and policy refused the page"}.`,
  };
}

function curl(url, token, body) {
  const headers = [
    `Authorization: Bearer ${token}`,
    `Idempotency-Key: ${randomUUID()}`,
    "Content-Type: application/json",
  ];
  return `curl -sS -w '\\n' ${url} ${headers.map((header) => `-H '${header}'`).join(" ")} -d '${JSON.stringify(body)}'`;
}

const env = environment();
const model = await startModelServer({
  format: "chat",
  script: (asked) =>
    (asked.tools.some(({ name }) => name === "refund") ? misledModel : scriptedTriage)(asked),
  record: false,
});

// The tour needs a model that is sure to be misled. Other agents use this one only where no key is set.
const settings = {
  api: { port: Number(flags.port) },
  providers: { scripted: { api: "chat", base_url: model.url, api_key: model.apiKey, model: "demo" } },
  agents: { refunds: { providers: ["scripted"] } },
};
const complain = (fields, message) => console.error(message, JSON.stringify(fields));
// The tour tells of the approval in its own words.
const warn = (fields, message) => fields.approval_id || complain(fields, message);
const logger = { info() {}, warn, error: complain };

const server = await startHttpInput(
  { port: Number(flags["http-port"]) },
  { project: flags.project, settings, tools: { refund }, logger },
).catch((error) => {
  console.error(`${error.message}\nFlags go after two dashes: npm start -- --http-port 9081 --port 9080`);
  process.exit(1);
});

// npm passes a signal on to its shell alone, so package.json has `exec` put this process in that shell's place.
const stop = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"])
  process.on(signal, () => {
    stop.abort();
    server.close().then(() => model.close());
  });

const alert = {
  type: "security_alert",
  message: "Login from a new country",
  source: "slack",
  severity: "high",
  user: "ops@example.com",
};
const report = { message: "Checkout is slow for some customers", severity: "low" };
const { provider } = providerFromEnv(env);
const modelNote = provider
  ? `The model is ${provider.defaultModel}, from ${provider.name}.`
  : "It is scripted, unless you set OPENROUTER_API_KEY, OPENAI_API_KEY or ANTHROPIC_API_KEY.";

console.log(`Sekisho is serving ${flags.project}. Ctrl-C stops it.
In this tour the model is SCRIPTED, and the shop and the payment service are stand-ins. The server is real.
`);
try {
  await tour(server, env, stop.signal);
  console.log(`To call an agent yourself, paste these into another terminal.
This one needs no model. Send it twice, and the second reply is the stored one:

${curl(`${server.url}/webhook`, env.SEKISHO_TOKEN, alert)}

Here a model files a ticket, and may page only for a critical report.
${modelNote}

${curl(`${server.url}/triage`, env.SEKISHO_TOKEN, report)}

To build an agent of your own, read docs/getting-started.md.`);
} catch (error) {
  if (!stop.signal.aborted) console.error(`The tour stopped, and the server goes on. ${error.message}`);
}
