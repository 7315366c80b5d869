import type { Host } from "../lifecycle/host.ts";
import { callSlack } from "../outbox/slack/api.ts";
import { approvalOfButton, type ButtonName, REASON_FIELD } from "../outbox/slack/buttons.ts";
import type { SlackDestination } from "../project/project.ts";
import { type Json, memberOf } from "../protocol/json.ts";
import { hasRole } from "../protocol/roles.ts";
import { textAt } from "../senders/request.ts";
import { decideApproval } from "./decide.ts";

/** A press of Approve or Deny, from a payload that Slack has signed. */
export interface Click {
  button: ButtonName;
  value: string;
  user: string;
  /** That of the message and that of the person, which differ in a shared channel. */
  workspaces: string[];
  reason?: string;
  responseUrl?: string;
}

/** The workspace of each bot token. A reload makes another destination, which is asked about afresh. */
const homes = new WeakMap<SlackDestination, string>();

/** Undefined for every other interaction. */
export function readClick(payload: Json): Click | undefined {
  const actions = memberOf(payload, "actions");
  const action = Array.isArray(actions) ? actions[0] : undefined;
  const [button, user] = [textAt(action, "action_id"), textAt(payload, "user", "id")];
  if (textAt(payload, "type") !== "block_actions" || !user) return undefined;
  if (button !== "approve" && button !== "deny") return undefined;
  return {
    button,
    value: textAt(action, "value") ?? "",
    user,
    workspaces: [textAt(payload, "team", "id") ?? [], textAt(payload, "user", "team_id") ?? []].flat(),
    reason: textAt(payload, "state", "values", REASON_FIELD, REASON_FIELD, "value"),
    responseUrl: textAt(payload, "response_url"),
  };
}

/** Decides as the operator who clicked. Gives the reason where the click decided nothing. */
export async function decideClick(
  host: Host,
  slack: SlackDestination,
  click: Click,
): Promise<string | undefined> {
  const { button, user, workspaces } = click;
  if (!homes.has(slack)) {
    const answer = await callSlack(host, slack, "auth.test", {});
    const home = answer.ok && textAt(answer.body, "team_id");
    if (!home)
      return `Your workspace could not be checked. ${answer.ok ? "" : `${answer.error} `}Click again, or use the console.`;
    homes.set(slack, home);
  }
  if (workspaces.length === 0 || workspaces.some((workspace) => workspace !== homes.get(slack)))
    return "Only members of the workspace in which this app is installed can decide. Ask one of them.";

  const { project, storage, deployments } = host;
  const { operator } = project.credentials.operators.find((each) => each.operator.slack === user) ?? {};
  if (!operator)
    return `No operator has your Slack ID, ${user}. Ask whoever runs Sekisho to add it under [operators].`;
  if (!hasRole(operator, "approver"))
    return `Deciding needs the role approver, which ${operator.name} does not have. Ask someone who has it.`;
  const id = approvalOfButton(storage, button, click.value);
  if (!id) return "This server did not offer that button. Use the console.";
  const decided = await decideApproval(storage, project.toolbox, {
    id,
    verdict: button === "approve" ? "approved" : "denied",
    written: { reason: click.reason && deployments.redactor.text(click.reason) },
    operator,
  });
  return decided.ok ? undefined : (decided.failure.detail ?? decided.failure.code);
}
