import { readAgentFile } from "../dsl/read-agent-file.ts";
import type { DefinitionHashes } from "../journal/events.ts";
import { compileCedar } from "../policy/cedar/compile.ts";
import { compileInlinePolicy } from "../policy/inline/compile.ts";
import { blobOf, DamagedBlobError, openBlob } from "../store/blob.ts";
import { loadTools } from "../toolclad/load-tools.ts";
import type { McpServer } from "../toolclad/mcp-config.ts";
import { type Agent, type AgentSource, assembleAgent, type PolicySource, type ToolSource } from "./agent.ts";
import { declarationOfInstructions } from "./agent-texts.ts";
import { agentSettingsSchema } from "./settings.ts";

/**
 * Compiles the agent that a run was frozen to, from its stored sources. A tool or policy that no longer
 * compiles can only deny: the tool is missing, and broken policies allow nothing.
 */
export async function thawAgent(
  hashes: DefinitionHashes,
  readBlob: (hash: string) => Promise<string | null>,
  mcpServers?: ReadonlyMap<string, McpServer>,
): Promise<Agent> {
  const open = async <Value>(hash: string): Promise<Value> => openBlob<Value>(hash, await readBlob(hash));
  const source = await open<AgentSource>(hashes.agent);
  const toolSource = await open<ToolSource>(hashes.tools);
  const policySource = await open<PolicySource>(hashes.policies);

  const declaration = source.file
    ? readAgentFile(source.file).agents.find(({ name }) => name === source.name)
    : declarationOfInstructions(source.name, source.settings.instructions ?? "");
  if (!declaration) throw new DamagedBlobError(`The stored source of ${source.name} no longer declares it.`);
  const { tools } = loadTools({ ...toolSource, mcpServers, isStored: true });
  const { policies: cedar } = await compileCedar({ ...policySource, tools });
  const { policy } = compileInlinePolicy(
    declaration,
    tools.map(({ name }) => name),
  );
  const agent = assembleAgent(
    { ...source, settings: agentSettingsSchema.parse(source.settings) },
    declaration,
    policy,
    {
      tools: new Map(tools.map((tool) => [tool.name, tool])),
      cedar,
      toolBlob: blobOf(toolSource),
      policyBlob: blobOf(policySource),
    },
  );
  // The sources are already stored, under the hashes that the journal names.
  return { ...agent, definition: hashes, blobs: [] };
}
