import type { Host } from "../../lifecycle/host.ts";
import type { SlackDestination } from "../../project/project.ts";
import { parseStoredJson } from "../../protocol/parse-json.ts";
import { textAt } from "../../senders/request.ts";
import type { MessageRow } from "../../store/records.ts";
import { withDeadline } from "../../system/clock.ts";
import { SEND_TIMEOUT_MS, type Sent } from "../sending.ts";
import { callSlack, type SlackAnswer } from "./api.ts";
import { buttonValue } from "./buttons.ts";
import { approvalMessage, type Notice, type Showing } from "./message.ts";

/** Slack takes one new message a second in a channel. */
const BETWEEN_POSTS_MS = 1000;
/** Slack also limits a message's whole size, and does not say to what. */
const CONTENT_REFUSED = ["msg_blocks_too_long", "msg_too_long", "invalid_blocks"];
const BEYOND_UPDATING = [
  "message_not_found",
  "cant_update_message",
  "edit_window_closed",
  "channel_not_found",
  "is_archived",
  "is_inactive",
];

/** Where a message is in Slack. */
interface Posted {
  channel: string;
  ts: string;
}

/**
 * Makes Slack show an approval as it is now: by posting its message, or by updating the one that was posted. The
 * store makes the message due again when an approval that it showed as open has ended.
 */
export async function showInSlack(host: Host, message: MessageRow, slack: SlackDestination): Promise<Sent> {
  const { storage, logger } = host;
  const notice = parseStoredJson<{ data: Notice }>(message.body).data;
  const posted = message.receipt === null ? undefined : parseStoredJson<Posted>(message.receipt);
  const approval = await storage.store.checkApproval(notice.approval_id);
  if (approval) {
    const answer = await write(host, slack, posted, {
      notice,
      approval,
      valueOfButton: (name) => buttonValue(storage, name, approval.id),
    });
    if (answer.ok) {
      const place = posted ?? { channel: textAt(answer.body, "channel"), ts: textAt(answer.body, "ts") };
      if (!place.channel || !place.ts) return { error: "Slack did not say where it posted the message." };
      await storage.store.markShown(message.id, JSON.stringify(place), approval.id, approval.state);
      return posted ? {} : { restMs: BETWEEN_POSTS_MS };
    }
    if (!posted || !BEYOND_UPDATING.includes(answer.code ?? "")) return answer;
    logger.warn({ message_id: message.id, error: answer.error }, "a Slack message can no longer be updated");
  }
  await storage.store.markDelivered(message.id);
  return {};
}

async function write(
  host: Host,
  slack: SlackDestination,
  posted: Posted | undefined,
  showing: Showing,
): Promise<SlackAnswer> {
  const method = posted ? "chat.update" : "chat.postMessage";
  const target = posted ?? { channel: slack.channel, unfurl_links: false, unfurl_media: false };
  // One limit for both tries, so that they are over before another process may take the message.
  return withDeadline(host.clock, SEND_TIMEOUT_MS, async (signal) => {
    const send = (form: "full" | "brief"): Promise<SlackAnswer> =>
      callSlack(host, slack, method, { ...target, ...approvalMessage(showing, form) }, signal);
    const answer = await send("full");
    return !answer.ok && CONTENT_REFUSED.includes(answer.code ?? "") ? send("brief") : answer;
  });
}
