import { setTimeout as sleep } from "node:timers/promises";
import type { FastifyReply, FastifyRequest } from "fastify";
import { type Click, decideClick, readClick } from "../admin/decide-click.ts";
import { sendProblem } from "../http/send.ts";
import type { Host } from "../lifecycle/host.ts";
import { postJson } from "../outbox/sending.ts";
import { plainMessage } from "../outbox/slack/message.ts";
import type { SlackDestination } from "../project/project.ts";
import { readPayload } from "../senders/body.ts";
import { slack as slackSender } from "../senders/providers/slack.ts";
import { failureOf, type HookRoutes } from "./hooks.ts";

/** A click repeats the whole of its message, escaped twice. */
const MAX_CLICK_BYTES = 512 * 1024;
/** Slack shows an error unless it is answered within three seconds. */
const ANSWER_WITHIN_MS = 1500;
const UNCERTAIN =
  "Sekisho met a fault, and your decision may not have been stored. Click again: a call is decided only once.";

/** The route at which Slack reports clicks on approvals' messages. */
export class SlackClicks {
  readonly #host: Host;
  readonly #hooks: HookRoutes;
  readonly #underWay = new Set<Promise<void>>();

  constructor(host: Host, hooks: HookRoutes) {
    this.#host = host;
    this.#hooks = hooks;
  }

  async receive(
    request: FastifyRequest,
    reply: FastifyReply,
    slack: SlackDestination,
  ): Promise<FastifyReply> {
    const body = await this.#hooks.readWithinBudget(request, MAX_CLICK_BYTES);
    if (!body.ok) return sendProblem(reply, body.failure);
    const { method, url, headers } = request;
    const delivery = { method, url, headers, body: body.value, nowMs: Date.now() };
    const sender = slackSender([slack.signingSecret], {});
    if (sender.answerUnsigned?.(delivery)) return reply.send();
    const verified = sender.verify(delivery);
    const read = verified.kind === "refused" ? verified : readPayload(delivery, true);
    if (read.kind === "refused") return sendProblem(reply, failureOf(read));
    const click = readClick(read.payload);
    if (!click) return reply.send();

    const deciding = this.#decide(slack, click, request.id);
    const work: Promise<void> = deciding
      .then((refusal) => this.#tell(click, refusal))
      .catch((error) => this.#host.logger.warn({ error: error.message }, "a Slack user was not told why"))
      .finally(() => this.#underWay.delete(work));
    this.#underWay.add(work);
    await Promise.race([deciding, sleep(ANSWER_WITHIN_MS, undefined, { ref: false })]);
    return reply.send();
  }

  /** Waits for the clicks that were answered before their work was over. */
  async finish(): Promise<void> {
    await Promise.all(this.#underWay);
  }

  /** Gives what the person must be told, if anything. */
  async #decide(slack: SlackDestination, click: Click, request_id: string): Promise<string | undefined> {
    const { logger } = this.#host;
    try {
      const refusal = await decideClick(this.#host, slack, click);
      if (!refusal) return undefined;
      logger.warn(
        { request_id, slack_user: click.user, detail: refusal },
        "a click in Slack decided nothing",
      );
      return `Your click changed nothing. ${refusal}`;
    } catch (error) {
      logger.error({ request_id, error: (error as Error).message }, "a click in Slack met a fault");
      return UNCERTAIN;
    }
  }

  /** Only the person who clicked sees it, and the approval's own message stays. */
  async #tell({ responseUrl }: Click, text: string | undefined): Promise<void> {
    if (!text || !responseUrl) return;
    const message = { response_type: "ephemeral", replace_original: false, ...plainMessage(text) };
    const result = await postJson(this.#host, { url: responseUrl, body: JSON.stringify(message) });
    if (result.kind !== "response") throw new Error(result.detail);
    if (result.status !== 200) throw new Error(`Slack answered ${result.status}.`);
  }
}
