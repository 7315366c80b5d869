import { parse } from "node:path";
import { checkScript } from "../dsl/check-script.ts";
import type { AgentDeclaration, AgentFile } from "../dsl/declarations.ts";
import { readAgentFile } from "../dsl/read-agent-file.ts";
import { compileCedar } from "../policy/cedar/compile.ts";
import type { Fact } from "../policy/cedar/shape.ts";
import { compileInlinePolicy } from "../policy/inline/compile.ts";
import type { CompiledInlinePolicy } from "../policy/inline/inline-policy.ts";
import type { SourceText } from "../protocol/diagnostic.ts";
import { HOOK_LABELS } from "../protocol/labels.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { createRedactor } from "../secrets/redactor.ts";
import { blobOf } from "../store/blob.ts";
import type { Tool } from "../toolclad/tool.ts";
import { type Agent, assembleAgent, type PolicySource, type Toolbox, type ToolSource } from "./agent.ts";
import { checkSchemas } from "./agent-schemas.ts";
import { declareFromSettings, readAgentTexts } from "./agent-texts.ts";
import { checkBindings } from "./check-bindings.ts";
import { checkConfirming } from "./check-confirming.ts";
import { type AgentSettings, agentSettingsSchema } from "./settings.ts";
import type { Loading } from "./site.ts";

type ParsedAgentFile = AgentFile & { source: SourceText };

interface AgentInputs {
  agentFiles: ParsedAgentFile[];
  tools: Tool[];
  toolSource: ToolSource;
  policyFiles: SourceText[];
  facts: Fact[];
}

export interface LoadedAgents {
  agents: Map<string, Agent>;
  /** The only agent of a file, by the file's stem. */
  stems: Map<string, Agent>;
  unenforced: Map<string, CompiledInlinePolicy["unenforced"]>;
  toolbox: Toolbox;
}

interface Declared extends CompiledInlinePolicy {
  declaration: AgentDeclaration;
  /** Absent where the agent has only instructions. */
  file?: ParsedAgentFile;
}

export function parseAgentFiles(
  sources: readonly SourceText[],
  { site, findings }: Loading,
): ParsedAgentFile[] {
  const scripts = Object.entries(site.settings.agents).flatMap(([name, { mode }]) =>
    mode === "script" ? name : [],
  );
  return sources.map((source) => {
    const file = readAgentFile(source, scripts);
    findings.add(file.diagnostics);
    return { ...file, source };
  });
}

/** Call this once every secret is known: an agent's source reaches the model and the store only redacted. */
export async function loadAgents(loading: Loading, inputs: AgentInputs): Promise<LoadedAgents> {
  const { site, findings, secrets } = loading;
  const declared = declareAgents(loading, inputs);
  const toolbox = await loadToolbox(loading, inputs, declared);
  const redactor = createRedactor(secrets.known);
  for (const { name, file, arguments: args } of inputs.tools) {
    const names = [name, ...args.map((each) => each.name)].join(" ");
    if (redactor.text(names) === names) continue;
    const message =
      "A secret is part of this tool's name or an argument's, so every call would be redacted. Use a longer, random secret.";
    findings.error({ file, line: 1 }, "secret_in_source", message);
  }
  const redacted = ({ file, text }: SourceText): SourceText => ({ file, text: redactor.text(text) });
  const loaded: LoadedAgents = { agents: new Map(), stems: new Map(), unenforced: new Map(), toolbox };
  for (const [name, { declaration, file, policy, unenforced }] of declared) {
    const settings = settingsOf(name, loading, toolbox);
    const source = file && redacted(file.source);
    if (
      source &&
      source.text !== file.source.text &&
      !readAgentFile(source).agents.some((agent) => agent.name === name)
    ) {
      const message =
        "A secret appears in this file outside a string, so it cannot be redacted. Use another secret.";
      findings.error(declaration, "secret_in_source", message);
    }
    const projectTier = site.settings.sandbox.tier;
    const named = Object.entries(readAgentTexts(name, settings, loading));
    const texts =
      named.length > 0 ? Object.fromEntries(named.map(([key, text]) => [key, redacted(text)])) : undefined;
    const agent = assembleAgent(
      { name, file: source, texts, settings, projectTier },
      declaration,
      policy,
      toolbox,
    );
    checkSchemas(name, agent.texts, loading);
    if (file && settings.mode === "script")
      findings.addFor(name, checkScript(declaration, [...toolbox.tools.keys()]));
    checkBindings(agent, inputs.facts, loading);
    loaded.agents.set(name, agent);
    checkConfirming(agent, findings);
    loaded.unenforced.set(name, unenforced);
    if (file?.agents.length === 1) loaded.stems.set(parse(file.source.file).name, agent);
  }
  return loaded;
}

function declareAgents(loading: Loading, { agentFiles, tools }: AgentInputs): Map<string, Declared> {
  const { findings } = loading;
  const toolNames = tools.map(({ name }) => name);
  const declared = new Map<string, Declared>();
  for (const file of agentFiles) {
    for (const declaration of file.agents) {
      const earlier = declared.get(declaration.name)?.declaration;
      if (earlier) {
        const message = `The agent ${earlier.name} is also declared at ${earlier.file}:${earlier.line}. Rename one of them.`;
        findings.error(declaration, "duplicate_agent", message);
        continue;
      }
      const compiled = compileInlinePolicy(declaration, toolNames);
      findings.addFor(declaration.name, compiled.diagnostics);
      declared.set(declaration.name, { ...compiled, declaration, file });
    }
  }
  for (const declaration of declareFromSettings(loading, agentFiles))
    declared.set(declaration.name, { ...compileInlinePolicy(declaration, toolNames), declaration });
  return declared;
}

async function loadToolbox(
  { site, findings, placeOf }: Loading,
  { agentFiles, tools, toolSource, policyFiles, facts }: AgentInputs,
  declared: ReadonlyMap<string, Declared>,
): Promise<Toolbox> {
  const topics = [...new Set([...declared.values()].flatMap(({ policy }) => policy.topics))];
  for (const topic of Object.keys(site.settings.topics).filter((name) => !topics.includes(name))) {
    const message = `No agent may publish to the topic "${topic}".${didYouMean(topic, topics)} Allow publish("topic://${topic}") in an agent's policy.`;
    findings.warn(placeOf(["topics", topic]), "unknown_topic", message);
  }
  const policySource: PolicySource = { files: policyFiles, agents: [...declared.keys()], topics, facts };
  const { policies, diagnostics } = await compileCedar({
    ...policySource,
    tools,
    operators: Object.keys(site.settings.operators),
    labels: new Set([
      ...tools.flatMap(({ returns }) => returns),
      ...[...site.settings.hooks, ...Object.values(site.settings.callers)].flatMap(({ labels }) => labels),
      ...agentFiles.flatMap(({ webhooks }) => (webhooks.length > 0 ? HOOK_LABELS : [])),
    ]),
  });
  findings.add(diagnostics);
  return {
    tools: new Map(tools.map((tool) => [tool.name, tool])),
    cedar: policies,
    toolBlob: blobOf(toolSource),
    policyBlob: blobOf(policySource),
  };
}

function settingsOf(name: string, { site, findings, placeOf }: Loading, { tools }: Toolbox): AgentSettings {
  const { agents } = site.settings;
  const settings = (Object.hasOwn(agents, name) && agents[name]) || agentSettingsSchema.parse({});
  for (const tool of settings.tools?.filter((listed) => !tools.has(listed) && listed !== "publish") ?? []) {
    const message = `No manifest in tools/ declares "${tool}".${didYouMean(tool, tools.keys()) || " Add one, or remove the name."}`;
    findings.error(placeOf(["agents", name, "tools"]), "unknown_tool", message);
  }
  return settings;
}
