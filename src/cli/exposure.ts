import { exposureOf } from "../exposure/exposure.ts";
import { loadLayout } from "../project/load-rules.ts";
import type { Exposure, RouteExposure } from "../protocol/exposure.ts";
import {
  APPROVAL_TEXT,
  describeArgument,
  describeCall,
  describeInput,
  describePass,
  GUARD_RULE,
  groupRoutes,
} from "../protocol/exposure-text.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { SetupError } from "../system/setup-error.ts";
import { visible } from "../system/visible.ts";
import { type CommonOptions, counted, printJson } from "./output.ts";

export async function exposure(options: CommonOptions, name?: string): Promise<number> {
  const layout = await loadLayout({ dir: options.project, env: process.env });
  const agent = name === undefined ? undefined : layout.findAgent(name);
  if (name !== undefined && !agent) {
    const advice = didYouMean(name, layout.agents.keys()) || " Leave the name out to see them all.";
    throw new SetupError(`No agent is named "${visible(name)}".${advice}`);
  }
  const report = exposureOf(layout, agent);
  if (options.json) printJson(report);
  else for (const line of describe(report)) console.log(visible(line));
  return report.ok ? 0 : 1;
}

function* describe({ ok, agents }: Exposure): Generator<string> {
  for (const { agent, routes } of agents) {
    if (routes.length === 0) yield* [`${agent}: no caller can reach it.`, ""];
    for (const { title, exposure: route } of groupRoutes(routes))
      yield* [`${agent}, by ${title}`, ...describeRoute(route), ""];
  }
  const routes = agents.flatMap((each) => each.routes);
  const exposed = routes.filter(({ meeting }) => meeting).length;
  if (!ok) yield* ["The rule, for a file such as policies/contain.cedar:", "", ...GUARD_RULE.split("\n"), ""];
  yield `${counted(agents.length, "agent")}, ${counted(routes.length, "route")}: ${exposed || "none"} exposed.`;
}

function* describeRoute(route: RouteExposure): Generator<string> {
  const input = describeInput(route);
  if (input) yield `  ${input}`;
  for (const call of route.calls) {
    yield `  ${call.name}: ${[APPROVAL_TEXT[call.approval], ...describeCall(call)].join("; ")}`;
    const width = Math.max(...call.arguments.map(({ name }) => name.length));
    for (const argument of call.arguments)
      yield `    ${argument.name.padEnd(width)}  ${describeArgument(argument)}`;
  }
  if (route.meeting) yield* [`  EXPOSED. ${route.meeting.detail}`, `  ${route.meeting.next_action}`];
  else yield `  Passes. ${describePass(route)}`;
}
