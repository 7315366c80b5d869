// The routes that stop and restart work.
import { pauseAgent, resumeAgent } from "../admin/pause.ts";
import { reloadServers } from "../admin/reload-servers.ts";
import { cancelRun } from "../admission/cancel.ts";
import { pauseStateSchema, reloadedSchema } from "../protocol/operator-status.ts";
import { cancellingSchema } from "../protocol/results.ts";
import { gives, onRun, type Route, RUN_PARAMETER } from "./route.ts";

const AGENT_PARAMETER = { name: "The agent's name." };

export const CONTROL_ROUTES: Route[] = [
  {
    id: "cancelInvocation",
    recordedAs: "cancel",
    method: "POST",
    path: "/api/v1/invocations/:id/cancel",
    summary: "Cancel a run",
    description: "A write that is under way finishes first. The run then fails with the reason cancelled.",
    security: "operator",
    parameters: RUN_PARAMETER,
    successes: gives(cancellingSchema, "The cancel is stored, and reaches the run within a second.", 202),
    problems: ["not_found", "wrong_state", "unavailable"],
    answer: onRun((key, { host, operator }) =>
      cancelRun(host.storage, key, { cause: "operator", by: operator.name }),
    ),
  },
  {
    id: "pauseAgent",
    recordedAs: "pause",
    method: "POST",
    path: "/api/v1/agents/:name/pause",
    summary: "Pause an agent on every node",
    description:
      "Its detached runs park and its queue stands still. Its waiting calls are cancelled or refused.",
    security: "operator",
    parameters: AGENT_PARAMETER,
    successes: gives(pauseStateSchema, "The pause that stands, which may be an earlier one."),
    problems: ["not_found", "unavailable"],
    answer: ({ host, operator, parameter }) =>
      pauseAgent(host.storage, [...host.project.agents.keys()], parameter, operator.name),
  },
  {
    id: "resumeAgent",
    recordedAs: "resume",
    method: "POST",
    path: "/api/v1/agents/:name/resume",
    summary: "End an agent's pause",
    security: "operator",
    parameters: AGENT_PARAMETER,
    successes: gives(pauseStateSchema, "The agent is not paused."),
    problems: ["not_found", "unavailable"],
    answer: ({ host, parameter }) => resumeAgent(host.storage, [...host.project.agents.keys()], parameter),
  },
  {
    id: "reload",
    recordedAs: "reload",
    method: "POST",
    path: "/api/v1/reload",
    summary: "Load the project again, secrets included",
    description: "Every server on the store reads its own files. The reply comes once all have answered.",
    security: "operator",
    successes: gives(reloadedSchema, "Every server serves the project as it is now."),
    problems: ["reload_refused", "unavailable"],
    answer: ({ host }) => reloadServers(host.storage),
  },
];
