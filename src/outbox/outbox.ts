import type { Host } from "../lifecycle/host.ts";
import type { Destination } from "../project/project.ts";
import type { MessageRow } from "../store/records.ts";
import { Pump } from "../system/pump.ts";
import { SEND_TIMEOUT_MS } from "./sending.ts";
import { showInSlack } from "./slack/show.ts";
import { sendWebhook } from "./webhook.ts";

const IN_FLIGHT: Record<Destination["kind"], number> = { webhook: 8, slack: 1 };
const HIDDEN_MS = SEND_TIMEOUT_MS + 5000;
const LONGEST_WAIT_MS = 3_600_000;

/** Delivers stored messages at least once. Each destination has its own lane, so a slow one holds up no other. */
export class Outbox {
  readonly #host: Host;
  readonly #pump: Pump;
  readonly #lanes = new Map<string, Set<Promise<void>>>();
  /** By destination, the time before which it is sent nothing. */
  readonly #restsUntil = new Map<string, number>();

  constructor(host: Host) {
    this.#host = host;
    this.#pump = new Pump("outbox", host, () => this.#takeDue());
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
    const { project, storage, clock, logger } = this.#host;
    for (const [name, destination] of project.destinations) {
      if (clock.monotonic() < (this.#restsUntil.get(name) ?? 0)) continue;
      const lane = this.#lanes.get(name) ?? new Set();
      this.#lanes.set(name, lane);
      const room = IN_FLIGHT[destination.kind] - lane.size;
      for (const message of room > 0 ? await storage.store.takeMessages(name, room, HIDDEN_MS) : []) {
        const sending: Promise<void> = this.#deliver(message, name, destination)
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

  async #deliver(message: MessageRow, name: string, destination: Destination): Promise<void> {
    const { id, attempts } = message;
    const {
      error,
      retryAfterMs = 0,
      restMs,
    } = await (destination.kind === "slack"
      ? showInSlack(this.#host, message, destination)
      : sendWebhook(this.#host, message, destination));
    if (restMs) this.#restsUntil.set(name, this.#host.clock.monotonic() + Math.min(LONGEST_WAIT_MS, restMs));
    if (error === undefined) return;
    const waitMs = Math.min(LONGEST_WAIT_MS, Math.max(retryAfterMs, 1000 * 2 ** attempts));
    await this.#host.storage.store.postponeMessage(id, waitMs, error);
    this.#host.logger.warn(
      { message_id: id, destination: name, attempts: attempts + 1, error },
      "a message was not delivered",
    );
  }
}
