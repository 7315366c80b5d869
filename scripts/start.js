// Serves examples/quickstart for `npm start`. With no provider key, and only here, a scripted model stands in.
import { randomBytes, randomUUID } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { startHttpInput } from "sekisho";
import { startModelServer } from "sekisho/testing";
import { ProjectFiles } from "../dist/project/files.js";
import { Findings } from "../dist/project/findings.js";
import { providerFromEnv } from "../dist/providers/from-env.js";

const { values: flags } = parseArgs({
  options: {
    project: { type: "string", default: fileURLToPath(new URL("../examples/quickstart", import.meta.url)) },
    "http-port": { type: "string", default: "8081" },
    port: { type: "string", default: "8080" },
  },
});

function environment() {
  const path = join(flags.project, ".env");
  const token = () => randomBytes(16).toString("hex");
  if (!existsSync(path))
    writeFileSync(path, `SEKISHO_TOKEN=${token()}\nSEKISHO_API_TOKEN=${token()}\n`, { mode: 0o600 });
  return new ProjectFiles(flags.project, new Findings()).environment(process.env);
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
const configured = providerFromEnv(env);
const model =
  configured.provider || configured.problem
    ? undefined
    : await startModelServer({ format: "chat", script: scriptedTriage, record: false });
const scripted = model && providerFromEnv(model.env).provider;
const provider = scripted && {
  name: "scripted",
  format: scripted.format,
  defaultModel: scripted.defaultModel,
  complete: (request, signal) => scripted.complete(request, signal),
};

const server = await startHttpInput(
  { port: Number(flags["http-port"]) },
  { project: flags.project, provider, settings: { api: { port: Number(flags.port) } } },
).catch((error) => {
  console.error(`${error.message}\nFlags go after two dashes: npm start -- --http-port 9081 --port 9080`);
  process.exit(1);
});

const alert = {
  type: "security_alert",
  message: "Login from a new country",
  source: "slack",
  severity: "high",
  user: "ops@example.com",
};
const report = { message: "Checkout is slow for some customers", severity: "low" };
const modelNote = model
  ? "No provider key is set, so the model is SCRIPTED. Everything else is real.\nFor a real one, set OPENROUTER_API_KEY, OPENAI_API_KEY or ANTHROPIC_API_KEY."
  : `The model is ${configured.provider.defaultModel}, from ${configured.provider.name}.`;
console.log(`Sekisho is serving ${flags.project}.
${modelNote}

1. An agent that needs no model publishes an alert. Send it twice: the second reply is a replay.

${curl(`${server.url}/webhook`, env.SEKISHO_TOKEN, alert)}

2. A model files a ticket. Policy lets it page only for a critical report.

${curl(`${server.url}/triage`, env.SEKISHO_TOKEN, report)}

3. See both runs at ${server.apiUrl} with the token ${env.SEKISHO_API_TOKEN}

Paste the curl lines into another terminal. Ctrl-C stops the server.
`);

// npm passes a signal on to its shell alone, so package.json has `exec` put this process in that shell's place.
for (const signal of ["SIGINT", "SIGTERM"])
  process.on(signal, () => server.close().then(() => model?.close()));
