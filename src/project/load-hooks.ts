import type { WebhookDeclaration } from "../dsl/declarations.ts";
import { compileHook } from "../senders/compile.ts";
import type { Hook } from "../senders/hook.ts";
import { repeatedBodyWarning } from "../senders/repeated-bodies.ts";
import { type HookSettings, hookSettingsSchema } from "../senders/settings.ts";
import { outboxSecretFault } from "../senders/standard-webhooks.ts";
import { checkShape } from "../system/shape.ts";
import type { Place } from "./findings.ts";
import { loadSlack } from "./load-slack.ts";
import type { Destination } from "./project.ts";
import type { Loading } from "./site.ts";

export interface DeclaredHook {
  settings: HookSettings;
  place: Place;
  /** Absent where its secret is at fault. */
  hook?: Hook;
}

/** The hooks of `[[hooks]]` and of `webhook` blocks. */
export async function loadHooks(
  loading: Loading,
  blocks: readonly WebhookDeclaration[],
): Promise<DeclaredHook[]> {
  const { site, secrets, findings, placeOf } = loading;
  const hooks: DeclaredHook[] = [
    ...site.settings.hooks.map((settings, index) => ({ settings, place: placeOf(["hooks", index]) })),
    ...blocks.flatMap((block) => fromBlock(block, loading)),
  ];
  reportClashes(hooks, loading);
  for (const declared of hooks) {
    const warning = repeatedBodyWarning(declared.settings);
    if (warning) findings.warn(declared.place, "repeated_body", warning);
    const values = await secrets.resolveAll(declared.settings.secret, () => declared.place);
    const compiled = values && compileHook(declared.settings, values);
    if (compiled?.ok) declared.hook = compiled.hook;
    else if (compiled) findings.error(declared.place, "invalid_value", compiled.message);
  }
  return hooks;
}

function fromBlock(block: WebhookDeclaration, { findings }: Loading): DeclaredHook[] {
  const { name, path, provider, secret, agent, filter } = block;
  const written = { name, path, provider, secret, agent, filter: filter.length > 0 ? filter : undefined };
  const { value, faults } = checkShape(written, hookSettingsSchema);
  for (const { code, message } of faults) findings.error(block, code, `In this webhook block, ${message}`);
  return value ? [{ settings: value, place: block }] : [];
}

function reportClashes(hooks: readonly DeclaredHook[], { site, findings }: Loading): void {
  const { path, auth_header, jwt_public_key_path } = site.settings.http;
  const taken = new Map<string, string>();
  if (auth_header ?? jwt_public_key_path) taken.set(`path ${path}`, "[http] path");
  for (const { settings, place } of hooks) {
    const claims = [`path ${settings.path}`, `name ${settings.name}`];
    const clash = claims.find((claim) => taken.has(claim));
    if (clash)
      findings.error(
        place,
        "duplicate_hook",
        `The ${clash} is taken by ${taken.get(clash)}. Choose another.`,
      );
    else for (const claim of claims) taken.set(claim, `the hook at ${place.file}:${place.line}`);
  }
}

export async function loadDestinations(
  loading: Loading,
  hooks: readonly DeclaredHook[],
): Promise<Map<string, Destination>> {
  const { site, secrets, findings, placeOf } = loading;
  const { topics, approvals } = site.settings;
  const destinations = new Map<string, Destination>();
  const add = async (
    name: string,
    written: HookSettings["deliver_to"],
    place: () => Place,
  ): Promise<void> => {
    const secret = await secrets.resolve(written?.secret, place);
    if (!written || secret === undefined) return;
    const fault = outboxSecretFault(secret);
    if (fault) findings.error(place(), "invalid_value", fault);
    else destinations.set(name, { kind: "webhook", url: written.url, secret });
  };
  await add("approvals", approvals.notify, () => placeOf(["approvals", "notify"]));
  for (const [topic, { deliver_to }] of Object.entries(topics)) {
    await add(`topic:${topic}`, deliver_to, () => placeOf(["topics", topic, "deliver_to"]));
  }
  for (const { settings, place } of hooks)
    await add(`hook:${settings.name}`, settings.deliver_to, () => place);
  const slack = await loadSlack(
    loading,
    hooks.map(({ settings }) => settings.path),
  );
  if (slack) destinations.set("slack", slack);
  return destinations;
}
