import { EventEmitter } from "node:events";
import type { Egress } from "../egress/egress.ts";
import type { Project } from "../project/project.ts";
import type { GrowingRedactor } from "../secrets/growing-redactor.ts";
import type { Dispatcher } from "../tools/dispatcher.ts";

/** The ways out of the process, which are made from a project's settings and secrets. */
export interface Outlets {
  egress: Egress;
  dispatcher: Dispatcher;
}

interface Deployment extends Outlets {
  project: Project;
  inUse: Set<Promise<unknown>>;
}

/** The project that is in force. An earlier one's outlets stay open until the calls that use them are over. */
export class Deployments extends EventEmitter<{ deployed: [] }> {
  /** It knows the secrets of every project that this process has served. */
  readonly redactor: GrowingRedactor;
  readonly #openOutlets: (project: Project) => Outlets;
  readonly #retiring = new Set<Promise<void>>();
  #current: Deployment;

  constructor(project: Project, redactor: GrowingRedactor, openOutlets: (project: Project) => Outlets) {
    super();
    this.redactor = redactor;
    this.#openOutlets = openOutlets;
    this.#current = this.#open(project);
  }

  get project(): Project {
    return this.#current.project;
  }

  deploy(project: Project): void {
    const earlier = this.#current;
    this.#current = this.#open(project);
    earlier.dispatcher.retire();
    const retiring: Promise<void> = Promise.allSettled(earlier.inUse)
      .then(() => close(earlier))
      .finally(() => this.#retiring.delete(retiring));
    this.#retiring.add(retiring);
    this.emit("deployed");
  }

  use<Result>(work: (outlets: Outlets) => Promise<Result>): Promise<Result> {
    const { inUse } = this.#current;
    const working = work(this.#current).finally(() => inUse.delete(working));
    inUse.add(working);
    return working;
  }

  async close(): Promise<void> {
    await Promise.all([close(this.#current), ...this.#retiring]);
  }

  #open(project: Project): Deployment {
    this.redactor.learn(project.knownSecrets);
    return { project, inUse: new Set(), ...this.#openOutlets(project) };
  }
}

async function close({ dispatcher, egress }: Outlets): Promise<void> {
  await dispatcher.close();
  await egress.close();
}
