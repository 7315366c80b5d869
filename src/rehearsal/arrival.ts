// What a test's input, payload or session becomes on its way in.
import { labelsOnArrival } from "../admission/new-run.ts";
import { checkInputSchema, validateInput } from "../admission/validate-input.ts";
import type { RunInput } from "../gate/run-log.ts";
import { forwardedHeaders } from "../ingress/routing.ts";
import type { Agent } from "../project/agent.ts";
import { isGateway } from "../project/load-mcp.ts";
import type { Layout } from "../project/project.ts";
import type { Test } from "../project/test-file.ts";
import { type JsonObject, stringifyJson } from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { compileHook } from "../senders/compile.ts";
import { deliveryOf } from "../senders/rehearse.ts";
import type { HookSettings } from "../senders/settings.ts";
import { SECRET_PREFIX } from "../senders/standard-webhooks.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import { Difference } from "./difference.ts";
import type { Arrival } from "./rehearse.ts";

/** No run starts. */
export interface TurnedAway {
  kind: "ignored" | "refused";
  reason?: string;
  detail: string;
}

/** Every sender's scheme takes a secret of this form. What it signs is verified at once, and never sent. */
const THROWAWAY_SECRET = SECRET_PREFIX + Buffer.alloc(32).toString("base64");

export function arrivalOf(layout: Layout, test: Test, nowMs: number): Arrival | TurnedAway {
  const arrival = test.hook === undefined ? called(layout, test) : delivered(layout, test, test.hook, nowMs);
  return "kind" in arrival ? arrival : labelled(layout, arrival);
}

/** With the labels that its hook or caller gives today. */
export function labelled(layout: Layout, arrival: Arrival): Arrival {
  const { origin, caller, input } = arrival;
  const labels = labelsOnArrival(layout, { origin, caller: { name: caller }, input });
  return { ...arrival, input: { ...input, labels } };
}

export function unknownName(path: KeyPath, kind: string, name: string, known: Iterable<string>): Difference {
  const names = [...known];
  const listed = names.length > 0 ? ` The project has: ${names.join(", ")}.` : " The project has none.";
  return new Difference(path, `No ${kind} is named "${name}".${didYouMean(name, names) || listed}`);
}

function called(layout: Layout, test: Test): Arrival | TurnedAway {
  const agent = agentOf(layout, test);
  const { origin = isGateway(agent) ? "mcp" : "direct", input: payload = {} } = test;
  const { callers } = layout.settings;
  const { caller: written = origin === "cli" ? "cli" : "token" } = test;
  const caller = Object.hasOwn(callers, written) ? `caller:${written}` : written;
  if (!/^(token$|cli$|jwt:|schedule:)/.test(caller)) {
    const name = caller.replace(/^caller:/, "");
    if (!Object.hasOwn(callers, name)) throw unknownName(["caller"], "caller", name, Object.keys(callers));
    if (!callers[name]?.agents.some((each) => layout.findAgent(each) === agent))
      return {
        kind: "refused",
        reason: "forbidden",
        detail: `The caller ${name} may not call ${agent.name}.`,
      };
  }
  const misfit = origin !== "schedule" && (validateInput(payload) ?? checkInputSchema(agent, payload));
  if (misfit) {
    const detail = (misfit.errors ?? []).map(({ message }) => message).join(" ");
    return { kind: "refused", reason: misfit.code, detail };
  }
  return {
    agent,
    origin,
    caller,
    input: { payload, headers: forwardedHeaders(layout.routing, headersOf(test)) },
  };
}

function agentOf({ agents, findAgent, routing }: Layout, { agent: name }: Test): Agent {
  const [only] = agents.size === 1 ? agents.values() : [];
  const agent = name === undefined ? (routing.defaultAgent ?? only) : findAgent(name);
  if (agent) return agent;
  if (name !== undefined) throw unknownName(["agent"], "agent", name, agents.keys());
  throw new Difference(
    [],
    `The test could mean any agent. Add a hook, or one of: ${[...agents.keys()].map((each) => `agent = "${each}"`).join(", ")}.`,
  );
}

function delivered(layout: Layout, test: Test, name: string, nowMs: number): Arrival | TurnedAway {
  const mounted = layout.hooks.find(({ settings }) => settings.name === name || settings.path === name);
  if (!mounted) {
    const names = layout.hooks.map(({ settings }) => settings.name);
    throw unknownName(["hook"], "hook", name, names);
  }
  const { agent, settings } = mounted;
  if (test.agent !== undefined && layout.findAgent(test.agent) !== agent)
    throw new Difference(
      ["agent"],
      `The hook ${name} leads to the agent ${agent.name}, not to ${test.agent}.`,
    );
  const input =
    test.input === undefined
      ? received(settings, test, nowMs)
      : { payload: test.input, headers: headersOf(test), facts: test.facts as JsonObject | undefined };
  return "kind" in input ? input : { agent, origin: "hook", caller: `hook:${settings.name}`, input };
}

function received(settings: HookSettings, test: Test, nowMs: number): RunInput | TurnedAway {
  if (test.payload === undefined)
    throw new Difference(["hook"], "The hook has nothing to receive. Add a payload or a payload_file.");
  const compiled = compileHook(settings, [THROWAWAY_SECRET]);
  if (!compiled.ok) throw new Difference(["hook"], compiled.message);
  const text = typeof test.payload === "string" ? test.payload : stringifyJson(test.payload);
  const request = deliveryOf(settings, THROWAWAY_SECRET, { text, nowMs, headers: test.headers });
  if (request.body.length > settings.max_body_bytes)
    return { kind: "refused", reason: "payload_too_large", detail: "The payload is over max_body_bytes." };
  const event = compiled.hook.receive(request);
  if (event.kind === "refused") return { kind: "refused", reason: event.code, detail: event.detail };
  if (event.kind === "ignored") return { kind: "ignored", detail: event.reason };
  if (event.kind === "handshake") return { kind: "ignored", detail: "It is the sender's handshake." };
  const { payload, headers, facts, threadKey } = event;
  const thread = threadKey && { key: threadKey.join(" "), history: settings.thread?.history ?? false };
  return { payload, headers, facts, thread };
}

function headersOf({ headers = {} }: Test): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
}
