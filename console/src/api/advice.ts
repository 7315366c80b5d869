import type { Trouble } from "./request.ts";

const TELL = "give the request_id to whoever runs this server";
const MAYBE_TAKEN = "The action may or may not have been taken.";

/** The server's own advice is for programs: it speaks of headers, keys and paths. */
const FOR_PEOPLE = new Map<Trouble["code"], string>([
  ["unauthorized", `Sign in again. If that fails too, ${TELL}.`],
  ["forbidden", "Sign in as someone else, or ask whoever runs this server for a role."],
  ["not_found", "Check the link, or search for what it names."],
  ["validation_failed", "Correct what is listed, and try again."],
  ["wrong_state", "Nothing was changed. The page shows how things stand now."],
  ["already_decided", "Your decision was not recorded. The earlier one stands."],
  ["stale_snapshot", "Nothing was recorded. The run has changed, so read it again first."],
  ["queue_full", "Nothing was queued. Try again once the queue has drained."],
  ["agent_unavailable", "Nothing was queued. Put that agent back, reload, and try again."],
  ["audit_mismatch", "Nothing was changed. Find out what altered the store, by comparing it with a backup."],
]);

export function adviceFor({ code, next_action }: Trouble, isAction: boolean): string {
  if (code !== "unavailable" && code !== "internal") return FOR_PEOPLE.get(code) ?? next_action;
  return isAction ? `${MAYBE_TAKEN} Look again before you repeat it.` : `If this lasts, ${TELL}.`;
}
