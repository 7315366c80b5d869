import { type Proxies, readProxies } from "../egress/proxies.ts";
import { sendThrough } from "../egress/send.ts";
import { unguardedAgent } from "../egress/unguarded-agent.ts";
import { parseAgentFiles } from "../project/load-agents.ts";
import { loadHooks } from "../project/load-hooks.ts";
import { beginLoading, refuseErrors } from "../project/site.ts";
import { readSources } from "../project/sources.ts";
import { type Json, memberOf } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import type { HookRequest } from "../senders/hook.ts";
import { deliveryOf } from "../senders/rehearse.ts";
import { SetupError } from "../system/setup-error.ts";
import { visible } from "../system/visible.ts";
import { fileArgument } from "./arguments.ts";
import { type CommonOptions, printJson } from "./output.ts";

const TIMEOUT_MS = 30_000;
const MAX_REPLY_BYTES = 1024 * 1024;
const GIVE_URL = "Give --url as the ingress's address, such as http://127.0.0.1:8081.";
const LOOPBACK_OF: Record<string, string> = { "0.0.0.0": "127.0.0.1", "::": "::1" };

interface SendOptions extends CommonOptions {
  url?: string;
  id?: string;
  header?: string[];
  new?: boolean;
}

export async function hookSend(options: SendOptions, name: string, file: string): Promise<number> {
  // It loads no tool or policy, so that a half-made edit of one does not stop it.
  const loading = await beginLoading({ dir: options.project, env: process.env });
  const blocks = parseAgentFiles(readSources(loading.files).agentSources, loading).flatMap(
    (each) => each.webhooks,
  );
  const hooks = await loadHooks(loading, blocks);
  const declared = hooks.find(({ settings }) => settings.name === name || settings.path === name);
  if (!declared?.hook) {
    refuseErrors(loading.findings.all);
    const names = hooks.map(({ settings }) => settings.name);
    const known = names.length > 0 ? ` The hooks are: ${names.join(", ")}.` : " Declare it under [[hooks]].";
    throw new SetupError(`No hook is named "${name}".${didYouMean(name, names) || known}`);
  }
  const { settings, hook, place } = declared;
  const secret = (await loading.secrets.resolve(settings.secret[0], () => place)) as string;
  const text = new TextDecoder().decode(fileArgument(file));
  const sending = { text, nowMs: Date.now(), id: options.id, isNew: options.new };
  const request = deliveryOf(settings, secret, { ...sending, headers: headersOf(options.header ?? []) });
  const expected = hook.receive(request);
  if (expected.kind === "refused") throw new SetupError(`${file} was not sent. ${expected.detail}`);

  const { bind_address, port } = loading.site.settings.http;
  const host = LOOPBACK_OF[bind_address] ?? bind_address;
  const base = options.url ?? `http://${host.includes(":") ? `[${host}]` : host}:${port}`;
  // The project's own address is on this machine, where no proxy could reach it.
  const proxies = options.url === undefined ? readProxies({}) : loading.site.proxies;
  const { status, body } = await post(base, request, proxies);
  const whyIgnored = expected.kind === "ignored" ? expected.reason : "";
  const howToRepeat = settings.dedupe_key
    ? `change ${settings.dedupe_key.join(" or ")} in the file, which is the hook's dedupe_key, and add --new`
    : "add --new";
  if (options.json) printJson({ http_status: status, reply: body });
  else console.log(visible(describe(status, body, whyIgnored, howToRepeat)));
  return status < 300 ? 0 : 1;
}

function headersOf(written: string[]): Record<string, string> {
  return Object.fromEntries(
    written.map((header) => {
      const [, name, value = ""] = /^([\w-]+): *([ -~]*)$/.exec(header) ?? [];
      if (name === undefined)
        throw new SetupError('Write --header as a name and a value: "X-GitHub-Event: issues".');
      return [name, value];
    }),
  );
}

async function post(
  base: string,
  { url, headers, body }: HookRequest,
  proxies: Proxies,
): Promise<{ status: number; body: Json }> {
  if (!/^https?:\/\/[^?#@]+$/.test(base) || !URL.canParse(base)) throw new SetupError(GIVE_URL);
  const dispatcher = unguardedAgent(proxies)();
  const reply = await sendThrough(dispatcher, {
    method: "POST",
    url: base.replace(/\/$/, "") + url,
    headers: headers as Record<string, string>,
    body: body.toString(),
    maxResponseBytes: MAX_REPLY_BYTES,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  await dispatcher.destroy();
  if (reply.kind === "lost")
    throw new SetupError(
      `${reply.detail} The server may have taken the delivery. Look for it under Deliveries in the console.`,
    );
  if (reply.kind === "refused") throw new SetupError(`Nothing was delivered. ${reply.detail}`);
  if (reply.kind === "not_sent")
    throw new SetupError(`${reply.detail} Start a server with sekisho dev, or give its address with --url.`);
  if (!reply.headers["x-request-id"])
    throw new SetupError(
      `Something other than Sekisho answered at ${base}, with HTTP ${reply.status}. ${GIVE_URL}`,
    );
  const text = reply.body.toString();
  const parsed = parseJson(text);
  return { status: reply.status, body: parsed.ok ? parsed.value : text };
}

function describe(httpStatus: number, body: Json, whyIgnored: string, howToRepeat: string): string {
  const [status, key, detail, advice] = ["status", "invocation_id", "detail", "next_action"].map(
    (name) => memberOf(body, name) ?? "",
  );
  if (httpStatus >= 300) return `Refused, with HTTP ${httpStatus}. ${detail} ${advice}`.trim();
  if (whyIgnored || status === "ignored") return `Ignored. ${whyIgnored}`.trim();
  if (status === "duplicate")
    return `Already delivered, as run ${key}, so nothing ran. To send it as another event, ${howToRepeat}.`;
  return key
    ? `Accepted, as run ${key}.`
    : "Acknowledged. A reply to this sender names no run, so look under Deliveries in the console.";
}
