import pg from "pg";

export const WAKE_CHANNEL = "sekisho_wake";
const RECONNECT_MS = 1000;

/** Keeps one connection listening for other nodes' hints, through restarts of the database. */
export class WakeListener {
  readonly #config: pg.ClientConfig;
  readonly #wake: () => void;
  #client: pg.Client | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(config: pg.ClientConfig, wake: () => void) {
    this.#config = config;
    this.#wake = wake;
  }

  start(): void {
    const client = new pg.Client(this.#config);
    this.#client = client;
    const reconnect = (): void => {
      if (this.#client !== client) return;
      void this.stop();
      this.#timer = setTimeout(() => this.start(), RECONNECT_MS);
    };
    client.on("notification", this.#wake).on("error", reconnect).on("end", reconnect);
    client
      .connect()
      .then(() => client.query(`LISTEN ${WAKE_CHANNEL}`))
      .catch(reconnect);
  }

  async stop(): Promise<void> {
    clearTimeout(this.#timer);
    const client = this.#client;
    this.#client = undefined;
    await client?.end();
  }
}
