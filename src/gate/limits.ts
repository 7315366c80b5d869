import type { Agent } from "../project/agent.ts";
import type { AgentSettings } from "../project/settings.ts";
import type { Rules } from "./judge.ts";

type Limit = Exclude<
  Extract<keyof AgentSettings, `max_${string}` | "tool_timeout_seconds">,
  "max_history_bytes"
>;

/** A deploy can lower a run's limit, and never raises it. */
export function lowestOf(rules: readonly Rules[], limit: (agent: Agent) => number): number {
  return rules.reduce(
    (lowest, { agent }) => (agent ? Math.min(lowest, limit(agent)) : lowest),
    Number.POSITIVE_INFINITY,
  );
}

export function limitOf(rules: readonly Rules[], name: Limit): number {
  return lowestOf(rules, ({ settings }) => settings[name]);
}

/** For what belongs to the agent and not to one run. Where a deploy has removed the agent, it gives the run's own. */
export function todaysSettings(rules: readonly Rules[], frozen: Agent): AgentSettings {
  return (rules.at(-1)?.agent ?? frozen).settings;
}
