import type { Json } from "../protocol/json.ts";
import { costOfPaths } from "../system/json-path.ts";
import { portable } from "../system/pool/crossing.ts";
import { readPayload } from "./body.ts";
import { createProvider } from "./create-provider.ts";
import { eventNameOf, PLAIN_NAME } from "./event-name.ts";
import { compileFacts } from "./facts.ts";
import { compileFilters } from "./filters.ts";
import {
  type Handshake,
  type Hook,
  type HookEvent,
  type HookRequest,
  type Ignored,
  type Refused,
  refused,
  type Verifier,
} from "./hook.ts";
import { compileKey, compileMarks } from "./marks.ts";
import { compilePayloadFields } from "./payload-fields.ts";
import type { Bytes, Provider, SetupFault } from "./provider.ts";
import { headerOf } from "./request.ts";
import type { HookSettings, SignatureSettings } from "./settings.ts";
import { compileThreadKey } from "./thread-key.ts";

type Opened = { kind: "opened"; payload: Json; signed: Bytes[] };

/** Some senders put the id in the body. Anyone can send one, so only a small one is parsed to find it. */
const LONGEST_UNVERIFIED_READ = 16 * 1024;

/** `secrets` are the resolved values of `settings.secret`. */
export function compileHook(
  settings: HookSettings,
  secrets: string[],
): { ok: true; hook: Hook } | SetupFault {
  const provider = createProvider(settings, secrets, settings.dedupe !== "id");
  if ("ok" in provider) return provider;
  const interpret = compileInterpreter(settings, provider);
  const hook: Hook = {
    methods: provider.methods ?? ["POST"],
    costPerByte: costOfPaths(pathsOf(settings)),
    receive(request) {
      const opened = open(provider, request);
      if (opened.kind !== "opened") return opened;
      try {
        return interpret(request, opened);
      } catch (error) {
        // Inside [?...], json-p3 passes a whole list as arguments, which overflows the stack past some
        // 100,000 items. To call that "no match" would let the event slip past an ignore test.
        if (!(error instanceof RangeError)) throw error;
        return refused(
          "validation_failed",
          "The payload has a list too long for a [?...] selector of this hook.",
        );
      }
    },
    claimedId: (request) => claimedId(provider, request),
    acknowledge: (status, invocationId, request) =>
      provider.acknowledge?.(request) ?? {
        status: 200,
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ status, invocation_id: invocationId }),
      },
  };
  return { ok: true, hook: portable(hook, "senders/compile#copyOfHook", () => [settings, secrets]) };
}

export function copyOfHook(settings: HookSettings, secrets: string[]): Hook {
  return (compileHook(settings, secrets) as { hook: Hook }).hook;
}

function pathsOf(settings: HookSettings): string[] {
  const { filter, ignore, facts, payload_fields, dedupe_key, thread, coalesce } = settings;
  const tested = [...(filter ?? []), ...(ignore ?? []), ...Object.values(facts)];
  return [tested.map(({ json_path }) => json_path), payload_fields, dedupe_key, thread?.key, coalesce?.key]
    .flat(3)
    .filter((path) => path !== undefined);
}

export function compileVerifier(
  settings: SignatureSettings,
  secrets: string[],
): { ok: true; verify: Verifier } | SetupFault {
  const provider = createProvider(settings, secrets);
  if ("ok" in provider) return provider;
  const verify: Verifier = (request) => {
    const verified = provider.verify(request);
    return verified.kind === "refused" ? verified : undefined;
  };
  return { ok: true, verify };
}

function open(provider: Provider, request: HookRequest): Opened | Handshake | Refused {
  const unsigned = provider.answerUnsigned?.(request);
  if (unsigned) return unsigned;
  const verified = provider.verify(request);
  if (verified.kind === "refused") return verified;
  let { payload } = verified;
  if (payload === undefined) {
    const read = readPayload(request, provider.sendsForms ?? false);
    if (read.kind === "refused") return read;
    payload = read.payload;
  }
  return provider.answerSigned?.(payload) ?? { kind: "opened", payload, signed: verified.signed };
}

function claimedId(provider: Provider, request: HookRequest): string | undefined {
  const { id } = provider.identify(request, null);
  if (id !== undefined || request.body.length > LONGEST_UNVERIFIED_READ) return id;
  const read = readPayload(request, provider.sendsForms ?? false);
  return read.kind === "refused" ? undefined : provider.identify(request, read.payload).id;
}

function compileInterpreter(
  settings: HookSettings,
  provider: Provider,
): (request: HookRequest, opened: Opened) => HookEvent | Ignored {
  const reasonToDrop = compileFilters(settings);
  const marksOf = compileMarks(settings);
  const factsOf = compileFacts(settings.facts);
  const trim = settings.payload_fields && compilePayloadFields(settings.payload_fields);
  const threadKeyOf = settings.thread && compileThreadKey(settings.thread.key);
  const burst = settings.coalesce && {
    keyOf: compileKey(settings.coalesce.key),
    windowMs: settings.coalesce.window,
  };
  return (request, { payload, signed }) => {
    const identity = provider.identify(request, payload);
    const headers = eventHeadersOf(provider, request);
    const event = eventNameOf(headers, payload);
    const named = { ...(identity.id !== undefined && { deliveryId: identity.id }), ...(event && { event }) };
    const reason = reasonToDrop(request, payload);
    if (reason) return { kind: "ignored", reason, ...named };
    const shown = provider.redact?.(payload) ?? payload;
    const key = burst?.keyOf(payload);
    return {
      kind: "event",
      ...named,
      marks: marksOf({ identity, signed, body: request.body, payload }),
      payload: trim ? trim(shown) : shown,
      headers,
      facts: factsOf(payload),
      ...(burst && key && { coalesce: { key, windowMs: burst.windowMs } }),
      ...(threadKeyOf && { threadKey: threadKeyOf(shown) }),
    };
  };
}

/** Event headers are unsigned and reach the model, so one that is not a plain name is left out. */
function eventHeadersOf(provider: Provider, request: HookRequest): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const name of provider.eventHeaders ?? []) {
    const value = headerOf(request, name);
    if (value !== undefined && PLAIN_NAME.test(value)) headers[name] = value;
  }
  return headers;
}
