import type { OutboundResult } from "../egress/egress.ts";
import type { Host } from "../lifecycle/host.ts";
import type { Destination } from "../project/project.ts";
import { parseRetryAfter } from "../protocol/retry-after.ts";
import { signStandardWebhook } from "../senders/standard-webhooks.ts";
import type { MessageRow } from "../store/records.ts";
import { Pump } from "../system/pump.ts";

const IN_FLIGHT_PER_DESTINATION = 8;
const SEND_TIMEOUT_MS = 15_000;
const HIDDEN_MS = SEND_TIMEOUT_MS + 5000;
const LONGEST_WAIT_MS = 3_600_000;

/** Delivers stored messages at least once. Each destination has its own lane, so a slow one holds up no other. */
export class Outbox {
  readonly #host: Host;
  readonly #pump: Pump;
  readonly #lanes = new Map<string, Set<Promise<void>>>();

  constructor(host: Host) {
    this.#host = host;
    this.#pump = new Pump("outbox", host.logger, () => this.#takeDue());
    host.storage.store.events.on("wake", this.#pump.nudge);
  }

  start(): void {
    this.#pump.start();
  }

  async stop(): Promise<void> {
    await this.#pump.stop();
    await Promise.all([...this.#lanes.values()].flatMap((lane) => [...lane]));
  }

  async #takeDue(): Promise<void> {
    const { project, storage, logger } = this.#host;
    for (const [name, destination] of project.destinations) {
      const lane = this.#lanes.get(name) ?? new Set();
      this.#lanes.set(name, lane);
      const room = IN_FLIGHT_PER_DESTINATION - lane.size;
      for (const message of room > 0 ? await storage.store.takeMessages(name, room, HIDDEN_MS) : []) {
        const sending: Promise<void> = this.#deliver(message, destination)
          .catch((error) =>
            logger.error({ message_id: message.id, error: error.message }, "a message will be sent again"),
          )
          .finally(() => {
            lane.delete(sending);
            this.#pump.nudge();
          });
        lane.add(sending);
      }
    }
  }

  async #deliver(
    { id, body, attempts, destination }: MessageRow,
    { url, secret }: Destination,
  ): Promise<void> {
    const { storage, deployments, logger } = this.#host;
    const signature = signStandardWebhook({
      id,
      body,
      secret,
      timestampSeconds: Math.floor(Date.now() / 1000),
    });
    const result = await deployments.use(({ egress }) =>
      egress.send({
        method: "POST",
        url,
        headers: { "content-type": "application/json", "user-agent": "sekisho", ...signature },
        body,
        maxResponseBytes: 1024,
        signal: AbortSignal.timeout(SEND_TIMEOUT_MS),
      }),
    );
    if (result.kind === "response" && result.status >= 200 && result.status < 300)
      return storage.store.markDelivered(id);
    const error = result.kind === "response" ? `The destination answered ${result.status}.` : result.detail;
    await storage.store.postponeMessage(id, waitAfter(attempts, result), error);
    logger.warn(
      { message_id: id, destination, attempts: attempts + 1, error },
      "a message was not delivered",
    );
  }
}

function waitAfter(earlierAttempts: number, result: OutboundResult): number {
  const asked =
    result.kind === "response" ? parseRetryAfter(String(result.headers["retry-after"] ?? "")) : undefined;
  return Math.min(LONGEST_WAIT_MS, Math.max((asked ?? 0) * 1000, 1000 * 2 ** earlierAttempts));
}
