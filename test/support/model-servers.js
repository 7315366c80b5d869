import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { onCleanup } from "./cleanup.js";
import { tinyModel } from "./gguf.js";
import { startService } from "./peers.js";
import { freePort } from "./postgres-server.js";
import { temporaryFolder } from "./project.js";
import { until } from "./until.js";

const install = (name) =>
  `micromamba create -p DIR -c conda-forge "${name}=*=cpu*", then add DIR/bin to PATH`;
export const LLAMA_SERVER = { "llama-server": install("llama.cpp") };
export const OLLAMA = { ollama: install("ollama") };

// One chat layout, in each server's template language. From it, each server works out how calls are written.
const JINJA = `
{%- if tools %}<|im_start|>system
<tools>{{ tools | tojson }}</tools><|im_end|>{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{% if message.role == "tool" %}<tool_response>{{ message.content }}</tool_response>
{%- else %}{{ message.content or "" }}{% endif %}
{%- for call in message.tool_calls or [] %}<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</tool_call>{% endfor %}<|im_end|>
{%- endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}`;
const GO_TEMPLATE = `
{{- if .Tools }}<|im_start|>system
<tools>{{ .Tools }}</tools><|im_end|>{{ end }}
{{- range .Messages }}<|im_start|>{{ .Role }}
{{ if eq .Role "tool" }}<tool_response>{{ .Content }}</tool_response>{{ else }}{{ .Content }}{{ end }}
{{- if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}<|im_end|>
{{- end }}<|im_start|>assistant
`;

/** In a rule's `when`: the request offers tools, and a tool has answered. */
export const OFFERED = "<tools>";
export const ANSWERED = "<tool_response>";

export function callText(name, input) {
  return `<tool_call>{"name": "${name}", "arguments": ${JSON.stringify(input)}}</tool_call>`;
}

/** A real `llama-server` with the `tinyModel` of these rules. Gives its base URL. */
export async function startLlamaServer(rules, contextTokens) {
  const file = join(temporaryFolder(), "tiny.gguf");
  writeFileSync(file, tinyModel(rules, JINJA));
  const port = await freePort();
  const options = `--offline --jinja --no-webui --threads 1 --parallel 1 --ctx-size ${contextTokens} --port ${port}`;
  const url = `http://127.0.0.1:${port}`;
  await start("llama-server", ["--model", file, ...options.split(" ")], {}, `${url}/health`);
  return `${url}/v1`;
}

/** The same for Ollama, where the model is named `tiny`. */
export async function startOllama(rules, contextTokens) {
  const url = `http://127.0.0.1:${await freePort()}`;
  // Whatever it might ask of its makers' servers would come here instead.
  const proxy = await startService();
  const env = { HOME: temporaryFolder(), OLLAMA_HOST: url, OLLAMA_NO_CLOUD: "1", HTTPS_PROXY: proxy.url };
  await start("ollama", ["serve"], env, url);
  const gguf = tinyModel(rules, JINJA);
  const digest = `sha256:${createHash("sha256").update(gguf).digest("hex")}`;
  const model = {
    model: "tiny",
    files: { "tiny.gguf": digest },
    template: GO_TEMPLATE,
    parameters: { num_ctx: contextTokens, num_thread: 1 },
    stream: false,
  };
  for (const [path, body] of [
    [`blobs/${digest}`, gguf],
    ["create", JSON.stringify(model)],
  ]) {
    const response = await fetch(`${url}/api/${path}`, { method: "POST", body });
    expect(response.ok, await response.text()).toBe(true);
  }
  return `${url}/v1`;
}

async function start(program, args, env, healthUrl) {
  // In a group of its own, since Ollama runs each model in a child process.
  const child = spawn(program, args, { env: { PATH: process.env.PATH, ...env }, detached: true });
  const closed = once(child, "close");
  onCleanup(() => {
    if (child.exitCode === null) process.kill(-child.pid, "SIGKILL");
    return closed;
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      output += chunk;
    });
  }
  const isReady = async () => (await fetch(healthUrl).catch(() => undefined))?.ok;
  await until(() => child.exitCode !== null || isReady(), 100_000);
  if (child.exitCode !== null) throw new Error(`${program} did not start: ${output}`);
}
