// An approval as a Slack message. Whatever a caller, a model or a person wrote is shown as plain text.
import type { Button, KnownBlock, PlainTextElement } from "@slack/types";
import { splitAtHidden } from "../../protocol/hidden-characters.ts";
import { type Json, type JsonObject, stringifyJson } from "../../protocol/json.ts";
import { MAX_REASON_LENGTH } from "../../protocol/operator-records.ts";
import type { ApprovalCall } from "../../protocol/results.ts";
import type { ApprovalRow } from "../../store/records.ts";
import { spellOut } from "../../system/visible.ts";
import { type ButtonName, REASON_FIELD } from "./buttons.ts";

const MAX_SECTION_LENGTH = 3000;
const TITLES: Record<ApprovalRow["state"], string> = {
  pending: "Approval needed",
  approved: "Approved",
  denied: "Denied",
  expired: "Expired: nobody decided in time",
  cancelled: "Cancelled: the run ended before anyone decided",
};
const TOO_LONG =
  "This call is too long to show whole, so it cannot be approved here. Read and decide it in the console, or with sekisho approvals list.";

/** The `data` of an `approval.requested` message. */
export interface Notice extends ApprovalCall {
  agent: string;
  invocation_id: string;
  approval_id: string;
  expires_at: string;
  facts: JsonObject;
  run_url: string | null;
}

interface SlackMessage {
  /** For notifications. Slack reads mentions and links in it. */
  text: string;
  blocks: KnownBlock[];
}

export interface Showing {
  notice: Notice;
  approval: Pick<ApprovalRow, "state" | "approver" | "reason">;
  valueOfButton(name: ButtonName): string;
}

/** The `brief` form leaves the call out, for when Slack refuses the `full` one. */
export function approvalMessage(
  { notice, approval, valueOfButton }: Showing,
  form: "full" | "brief",
): SlackMessage {
  const { state, approver, reason } = approval;
  const isOpen = state === "pending";
  const parts = form === "full" ? partsOf(notice) : [];
  const isWhole = form === "full" && parts.every(fits);
  const summary = [
    `Agent: ${notice.agent}`,
    `Tool: ${notice.tool}`,
    `Asked by: ${notice.policies.join(", ") || "the tool's manifest"}`,
    `Run: ${notice.invocation_id}`,
    ...(isOpen ? [`Expires: ${notice.expires_at}`] : []),
    ...(approver ? [`${TITLES[state]} by: ${approver}`] : []),
  ];
  const sections = [
    summary.map(exactly).join("\n"),
    ...(reason && form === "full" ? [`Reason: ${exactly(reason)}`] : []),
    ...parts.filter(fits),
    ...(isWhole ? [] : [isOpen ? TOO_LONG : "The call is too long to show whole."]),
  ];
  return {
    text: withoutMarkup(`${TITLES[state]} (${notice.agent}, ${notice.tool})`),
    blocks: [
      { type: "header", text: plain(TITLES[state]) },
      ...sections.map(section),
      ...(notice.run_url ? [linkTo(notice.run_url)] : []),
      ...(isOpen ? controls(isWhole, valueOfButton) : []),
    ],
  };
}

export function plainMessage(text: string): SlackMessage {
  return { text: withoutMarkup(text), blocks: [section(exactly(text))] };
}

function withoutMarkup(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** All that a person must see before they approve. */
function partsOf({ arguments: args, resolved, facts }: Notice): string[] {
  const parts: [string, Json][] = [
    ["Arguments", args],
    ["Goes to", resolved],
    ["Facts of the signed event", facts],
  ];
  return parts.flatMap(([label, value]) => {
    const json = stringifyJson(value, 2);
    if (json === "{}" && label !== "Arguments") return [];
    // Spelling out only lengthens a text, so one that is already too long is spared the work.
    return `${label}:\n${fits(json) ? json.split("\n").map(exactly).join("\n") : json}`;
  });
}

const fits = (text: string): boolean => text.length <= MAX_SECTION_LENGTH;

/** Spells out what would not be seen, and an ampersand that Slack would take for the start of an entity. */
function exactly(line: string): string {
  return splitAtHidden(line, "exact")
    .map((piece, at) => (at % 2 === 1 ? spellOut(piece) : piece))
    .join("")
    .replace(/&(?=#?\w+;)/g, spellOut);
}

function plain(text: string): PlainTextElement {
  return { type: "plain_text", text, emoji: false };
}

/** Without `expand`, Slack may fold the end of a call away. No part of a call is ever cut here. */
function section(text: string): KnownBlock {
  const shown = fits(text) ? text : `${text.slice(0, MAX_SECTION_LENGTH - 1).toWellFormed()}…`;
  return { type: "section", text: plain(shown), expand: true };
}

function linkTo(url: string): KnownBlock {
  const link = { type: "link", url, text: "Open the run" } as const;
  return { type: "rich_text", elements: [{ type: "rich_text_section", elements: [link] }] };
}

function controls(mayApprove: boolean, valueOfButton: Showing["valueOfButton"]): KnownBlock[] {
  const button = (name: ButtonName, label: string, style: Button["style"]): Button => ({
    type: "button",
    action_id: name,
    text: plain(label),
    style,
    value: valueOfButton(name),
  });
  const approve = mayApprove ? [button("approve", "Approve", "primary")] : [];
  return [
    {
      type: "input",
      block_id: REASON_FIELD,
      optional: true,
      label: plain("Reason"),
      hint: plain("If you deny the call, the agent is given these words."),
      element: { type: "plain_text_input", action_id: REASON_FIELD, max_length: MAX_REASON_LENGTH },
    },
    { type: "actions", elements: [...approve, button("deny", "Deny", "danger")] },
  ];
}
