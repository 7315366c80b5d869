// Slack, as far as approvals use it, with the limits that its documents state. `npm run lint` checks its types.
/** @import { Button, KnownBlock, TextObject } from "@slack/types" */
/** @typedef {{ channel: string, ts: string, text: string, blocks: KnownBlock[], updates: number }} Message */
/** @typedef {{ status?: number, headers?: Record<string, string>, body: unknown }} Reply */

export const TEAM = "T0HOME";
export const CHANNEL = "C0123456";
export const BOT_TOKEN = "xoxb-token-for-tests";

/** @type {(text: string | undefined, most: number) => boolean} */
const within = (text, most) => text === undefined || (text.length >= 1 && text.length <= most);
/** @type {(text: TextObject | undefined, most: number) => boolean} */
const isPlain = (text, most) => text?.type === "plain_text" && within(text.text, most);

/** @param {KnownBlock} block */
function isValid(block) {
  if (!within(block.block_id, 255)) return false;
  switch (block.type) {
    case "header":
      return isPlain(block.text, 150);
    case "section":
      return block.text !== undefined && within(block.text.text, 3000);
    case "rich_text":
      return block.elements.every((part) => part.type === "rich_text_section" && part.elements.length > 0);
    case "input":
      return isPlain(block.label, 2000) && (!block.hint || isPlain(block.hint, 2000));
    case "actions": {
      const buttons = buttonsOf({ blocks: [block] });
      return (
        buttons.length <= 25 &&
        new Set(buttons.map(({ action_id }) => action_id)).size === block.elements.length &&
        buttons.every(
          (each) => isPlain(each.text, 75) && within(each.value, 2000) && within(each.action_id, 255),
        )
      );
    }
    default:
      return false;
  }
}

/** @type {(message: Pick<Message, "blocks">) => Button[]} */
export const buttonsOf = ({ blocks }) =>
  blocks.flatMap((block) =>
    block.type === "actions" ? block.elements.filter((each) => each.type === "button") : [],
  );

/** @type {(message: Pick<Message, "blocks">) => string} */
export const shownIn = ({ blocks }) =>
  blocks
    .flatMap((block) => (block.type === "header" || block.type === "section" ? block.text?.text : []))
    .join("\n");

/** @type {(error: string) => Reply} */
export const refusal = (error) => ({ body: { ok: false, error } });

export class SlackStandIn {
  /** @type {Message[]} */
  messages = [];
  /** What each click's `response_url` was sent. @type {Map<string, { response_type?: string, text: string }[]>} */
  responses = new Map();
  #posts = 0;

  /** @type {(request: { url: string, headers: Record<string, string>, body: string }) => Reply} */
  answer({ url, headers, body }) {
    if (!headers["content-type"]?.startsWith("application/json")) return refusal("invalid_post_type");
    const sent = JSON.parse(body);
    const blocks = /** @type {KnownBlock[]} */ (sent.blocks ?? []);
    if (blocks.length > 50 || !blocks.every(isValid)) return refusal("invalid_blocks");
    const responses = this.responses.get(url);
    if (responses) return responses.push(sent) > 5 ? { status: 404, body: "used_url" } : { body: "ok" };
    if (headers.authorization !== `Bearer ${BOT_TOKEN}`) return refusal("invalid_auth");
    if (url === "/api/auth.test") return { body: { ok: true, team_id: TEAM, user_id: "U0BOT" } };
    if (sent.channel !== CHANNEL) return refusal("channel_not_found");
    if (!sent.text && blocks.length === 0) return refusal("no_text");
    if (url === "/api/chat.postMessage") {
      const ts = `1700000000.${String(++this.#posts).padStart(6, "0")}`;
      this.messages.push({ channel: CHANNEL, ts, text: sent.text, blocks, updates: 0 });
      return { body: { ok: true, channel: CHANNEL, ts } };
    }
    if (url !== "/api/chat.update") return refusal("unknown_method");
    const message = this.messages.find(({ ts }) => ts === sent.ts);
    if (!message) return refusal("message_not_found");
    if (sent.text?.length > 4000) return refusal("msg_too_long");
    Object.assign(message, {
      text: sent.text,
      blocks: sent.blocks ?? message.blocks,
      updates: message.updates + 1,
    });
    return { body: { ok: true, channel: CHANNEL, ts: message.ts } };
  }

  /**
   * The payload of a press of `button`, and the list that gathers what its `response_url` is sent.
   * @param {string} origin @param {Message} message @param {Button} button
   * @param {{ user: string, team?: string, userTeam?: string, typed?: string }} who
   */
  press(origin, message, button, { user, team = TEAM, userTeam = team, typed }) {
    const path = `/actions/${crypto.randomUUID()}`;
    this.responses.set(path, []);
    const inputs = message.blocks.flatMap((block) => (block.type === "input" ? block : []));
    const values = inputs.map(({ block_id, element }) => [
      block_id,
      { [String(element.action_id)]: { type: element.type, value: typed ?? null } },
    ]);
    const payload = {
      type: "block_actions",
      api_app_id: "A0APP",
      team: { id: team },
      user: { id: user, team_id: userTeam },
      channel: { id: message.channel },
      message: { ts: message.ts, text: message.text, blocks: message.blocks },
      state: { values: Object.fromEntries(values) },
      response_url: origin + path,
      actions: [{ ...button, block_id: "made-by-slack", action_ts: String(Date.now() / 1000) }],
    };
    return { payload, told: this.responses.get(path) };
  }
}
