// The tools that an endpoint lists.
import type { Tool as ListedTool } from "@modelcontextprotocol/server";
import type { Agent } from "../project/agent.ts";
import { perProject } from "../project/per-project.ts";
import type { McpEndpoint } from "../project/project.ts";
import { isJsonObject, type JsonObject, stringifyJson } from "../protocol/json.ts";

export interface Offer {
  listed: ListedTool;
  agent: Agent;
  /** Absent where the agent itself is the tool. */
  tool?: string;
  /** The agent's input is no object, as MCP's arguments must be, so it is their member `input`. */
  isWrapped?: boolean;
}

/** By endpoint, then by the tool's name. */
export const offersOf = perProject(
  ({ mcpEndpoints }) => new Map(Array.from(mcpEndpoints.values(), (each) => [each, offersAt(each)])),
);

function offersAt({ agents, gateway }: McpEndpoint): Map<string, Offer> {
  const offers = gateway ? toolsOf(gateway) : agents.map(asTool);
  return new Map(offers.map((offer) => [offer.listed.name, offer]));
}

/** No write is hinted to be idempotent, since clients take that as leave to send it again at any time. */
function toolsOf(agent: Agent): Offer[] {
  return Array.from(agent.tools.values(), ({ name, description, parameters, effect }) => {
    const annotations = { readOnlyHint: effect === "read" };
    return { agent, tool: name, listed: { name, description, inputSchema: plain(parameters), annotations } };
  });
}

/** It lists no output schema: some clients would hold a failure's `structuredContent` to that too. */
function asTool(agent: Agent): Offer {
  const { name, declaration, inputSchema } = agent;
  const schema = inputSchema && (isJsonObject(inputSchema.json) ? inputSchema.json : {});
  const isWrapped = schema?.type !== undefined && ![schema.type].flat().includes("object");
  const described = typeof schema?.description === "string" ? schema.description : undefined;
  const listed = {
    name,
    description:
      declaration.description ?? described ?? `Gives a task to the agent ${name}, and returns its answer.`,
    inputSchema: plain(
      schema && isWrapped ? wrap(schema) : { ...(schema ?? untyped(agent)), type: "object" },
    ),
    annotations: { readOnlyHint: false },
  };
  return { agent, listed, isWrapped };
}

function untyped({ declaration: { parameters } }: Agent): JsonObject {
  if (parameters.length > 1) return { properties: Object.fromEntries(parameters.map((name) => [name, {}])) };
  return { properties: { prompt: { type: "string", description: "The task, in words." } } };
}

/** Definitions stay at the top, where references look for them. */
function wrap({ $schema, $defs, definitions, ...input }: JsonObject): object {
  return { $schema, $defs, definitions, type: "object", properties: { input }, required: ["input"] };
}

/** The SDK writes with `JSON.stringify`, which would make a string of a limit such as `1.0`. */
function plain(schema: object): ListedTool["inputSchema"] {
  return JSON.parse(stringifyJson(schema));
}
