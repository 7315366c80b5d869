import type { AgentDeclaration, DeclaredTier } from "../dsl/declarations.ts";
import type { DefinitionHashes } from "../journal/events.ts";
import type { CedarPolicies } from "../policy/cedar/compile.ts";
import type { Fact } from "../policy/cedar/shape.ts";
import type { InlinePolicy } from "../policy/inline/inline-policy.ts";
import type { SourceText } from "../protocol/diagnostic.ts";
import { uuidFromDigest } from "../protocol/ids.ts";
import { canonicalJson } from "../protocol/json.ts";
import type { SandboxTier } from "../sandbox/sandbox.ts";
import { strongerTier } from "../sandbox/tier-order.ts";
import { blobOf } from "../store/blob.ts";
import type { Blob } from "../store/records.ts";
import { sha256 } from "../system/hash.ts";
import type { JsonSchema } from "../system/json-schema/compile.ts";
import type { Tool } from "../toolclad/tool.ts";
import { schemaIn } from "./agent-schemas.ts";
import type { AgentTexts } from "./agent-texts.ts";
import { asOffered } from "./bindings.ts";
import { type AgentSettings, agentSettingsSchema } from "./settings.ts";

// These three are stored by hash with each run, and compiled again when it resumes after a deploy.
export interface AgentSource {
  name: string;
  /** Absent where the agent has only instructions. */
  file?: SourceText;
  /** Absent where its settings name no file. */
  texts?: AgentTexts;
  settings: AgentSettings;
  projectTier: SandboxTier;
}

export interface ToolSource {
  manifests: SourceText[];
  types?: SourceText;
  scope?: SourceText;
}

export interface PolicySource {
  files: SourceText[];
  agents: string[];
  topics: string[];
  facts: Fact[];
}

/** The tools and Cedar policies that a project's agents share. */
export interface Toolbox {
  tools: ReadonlyMap<string, Tool>;
  cedar: CedarPolicies;
  toolBlob: Blob;
  policyBlob: Blob;
}

/** An agent with everything that a run of it is frozen to. */
export interface Agent {
  name: string;
  id: string;
  declaration: AgentDeclaration;
  /** Its agent file or, without one, its instructions. */
  source: SourceText;
  sourceHash: string;
  hasFile: boolean;
  texts: AgentTexts;
  inputSchema?: JsonSchema;
  outputSchema?: JsonSchema;
  settings: AgentSettings;
  timeoutMs: number;
  tier: DeclaredTier;
  inline: InlinePolicy;
  toolbox: Toolbox;
  /** The tools that it is offered, with no bound argument in their `parameters`. A call to any other is refused. */
  tools: ReadonlyMap<string, Tool>;
  /** What a claim binds: its name, source and settings, and the files that those name. */
  identity: string;
  definition: DefinitionHashes;
  blobs: Blob[];
}

const DEFAULT_SETTINGS: Record<string, unknown> = agentSettingsSchema.parse({});

function agentIdOf(name: string): string {
  return uuidFromDigest(sha256(`sekisho.agent:${name}`));
}

export function sourceHashOf({ file, texts }: AgentSource): string {
  return sha256((file ?? texts?.instructions)?.text ?? "");
}

export function assembleAgent(
  source: AgentSource,
  declaration: AgentDeclaration,
  inline: InlinePolicy,
  toolbox: Toolbox,
): Agent {
  const { name, settings, texts = {} } = source;
  const file = source.file ?? texts.instructions ?? { file: declaration.file, text: "" };
  const isOffered = (tool: Tool): boolean =>
    settings.tools?.includes(tool.name) ??
    (inline.couldAllow(tool.name) && toolbox.cedar.couldAllow(name, tool));
  const agentBlob = blobOf(source);
  const sourceHash = sourceHashOf(source);
  // Defaults are left out, so that a setting added by a later release does not turn retries into conflicts.
  const chosen = Object.entries(settings).filter(([key, value]) => value !== DEFAULT_SETTINGS[key]);
  const textHashes = Object.values(texts).map(({ text }) => sha256(text));
  return {
    name,
    id: agentIdOf(name),
    declaration,
    source: file,
    sourceHash,
    hasFile: source.file !== undefined,
    texts,
    inputSchema: schemaIn(texts.input_schema),
    outputSchema: schemaIn(texts.output_schema),
    settings,
    timeoutMs: Math.min(settings.timeout_seconds * 1000, declaration.timeoutMs ?? Number.POSITIVE_INFINITY),
    tier: strongerTier<DeclaredTier>(source.projectTier, declaration.sandbox ?? "none"),
    inline,
    toolbox,
    tools: new Map(
      [...toolbox.tools.values()].filter(isOffered).map((tool) => [tool.name, asOffered(settings, tool)]),
    ),
    identity: sha256(canonicalJson([name, sourceHash, Object.fromEntries(chosen), ...textHashes])),
    definition: { agent: agentBlob.hash, tools: toolbox.toolBlob.hash, policies: toolbox.policyBlob.hash },
    blobs: [agentBlob, toolbox.toolBlob, toolbox.policyBlob],
  };
}
