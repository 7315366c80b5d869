import { type ZodType, z } from "zod";
import type { Agent } from "../project/agent.ts";
import type { Routing } from "../project/project.ts";
import { isUnder } from "../protocol/paths.ts";
import { writtenSchema } from "./schemas.ts";

type Side = "inputSchema" | "outputSchema";

/** The schemas of the agents that direct calls reach. They are numbered, since the document names no agent. */
export class AgentSchemas {
  readonly #routing: Routing;
  readonly #all: Agent[];

  constructor(routing: Routing) {
    this.#routing = routing;
    this.#all = distinct([routing.defaultAgent, ...routing.rules.map(({ agent }) => agent)]);
  }

  /**
   * What the agents behind `path` take or give, or with no path, all of them. `usual` stands for those that have
   * no schema, and is given back itself where none has.
   */
  of(side: Side, usual: ZodType, path?: string): ZodType {
    const forms = distinct(
      (path === undefined ? this.#all : this.#behind(path)).map((agent) => {
        const name = `Agent${this.#all.indexOf(agent) + 1}${side === "inputSchema" ? "Input" : "Output"}`;
        const schema = agent[side];
        return schema ? writtenSchema(name, schema.json) : usual;
      }),
    );
    return forms.length > 1 ? z.union(forms) : (forms[0] ?? usual);
  }

  /** Rules are tried in order, and one that reads a header or a field may or may not match. */
  #behind(path: string): Agent[] {
    const agents: Agent[] = [];
    for (const { path_prefix, agent } of this.#routing.rules) {
      if (path_prefix === undefined) agents.push(agent);
      else if (isUnder(path, path_prefix)) return distinct([...agents, agent]);
    }
    return distinct([...agents, this.#routing.defaultAgent]);
  }
}

function distinct<Item>(items: (Item | undefined)[]): Item[] {
  return [...new Set(items)].filter((item) => item !== undefined);
}
