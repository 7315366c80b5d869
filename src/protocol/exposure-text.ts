// The words in which the command and the console both give an exposure.
import type { ArgumentExposure, CallExposure, RouteExposure } from "./exposure.ts";
import { stringifyJson } from "./json.ts";

export const APPROVAL_TEXT = {
  never: "nobody is asked",
  sometimes: "may ask a person",
  always: "always asks a person",
};

/** With this policy, no route is exposed. */
export const GUARD_RULE = `forbid (principal, action, resource)
when { resource has outbound && resource.outbound && context.labels.containsAll(["untrusted", "private"]) }
unless { context.has_human_approval };`;

/** Routes that have the same exposure, which are shown once. */
export interface RouteGroup {
  title: string;
  exposure: RouteExposure;
}

export function groupRoutes(routes: readonly RouteExposure[]): RouteGroup[] {
  const groups = new Map<string, RouteGroup>();
  for (const exposure of routes) {
    const { route, caller, ...findings } = exposure;
    const key = stringifyJson(findings);
    const title = caller === "cli" ? "sekisho run" : route === caller ? route : `${route} as ${caller}`;
    const earlier = groups.get(key);
    groups.set(key, { title: earlier ? `${earlier.title}, ${title}` : title, exposure });
  }
  return [...groups.values()];
}

export function listed(names: readonly string[], joint = "and"): string {
  return names.length > 1 ? `${names.slice(0, -1).join(", ")} ${joint} ${names.at(-1)}` : names.join("");
}

export function describeInput({ labels }: RouteExposure): string | undefined {
  return labels.length > 0 ? `Its input is labelled ${listed(labels)}.` : undefined;
}

export function describeBinding(binding: NonNullable<ArgumentExposure["bound_to"]>): string {
  return `bound to ${"fact" in binding ? `the fact ${binding.fact}` : stringifyJson(binding.value)}`;
}

/** Why a route with no meeting has none. A pass that rests on a missing label says so. */
export function describePass({ may_hold, calls }: RouteExposure): string {
  if (calls.length === 0) return "The gate refuses every call here.";
  if (!calls.some(({ outbound }) => outbound)) return "Nothing that it can reach is outbound.";
  const absent = ["untrusted", "private"].filter((label) => !may_hold.includes(label));
  if (absent.length > 0)
    return `Nothing that it can read is labelled ${listed(absent, "or")}. If a tool should be, give it [tool] returns.`;
  return "Policy keeps untrusted input and private data from meeting an outbound call with nobody asked.";
}

export function describeCall(call: CallExposure): string[] {
  const { outbound, returns, asked_by, stopped_by_labels } = call;
  const holding = stopped_by_labels.map((labels) => listed(labels)).join(", or ");
  return [
    outbound ? "outbound" : "",
    returns.length > 0 ? `returns ${listed(returns)}` : "",
    asked_by.length > 0 ? `asked by ${listed(asked_by)}` : "",
    holding && `never runs unasked once the run holds ${holding}`,
  ].filter(Boolean);
}

export function describeArgument(argument: ArgumentExposure): string {
  const { bound_to, limited_by, without_person, with_person } = argument;
  if (bound_to) return describeBinding(bound_to);
  if (limited_by.length === 0) return "free";
  const limited = `limited by ${listed(limited_by)}`;
  return without_person === "limited" && with_person === "free"
    ? `${limited}, and free once approved`
    : limited;
}
