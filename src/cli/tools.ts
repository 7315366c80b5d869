import { bindArguments } from "../gate/bind.ts";
import type { Agent } from "../project/agent.ts";
import { asOffered } from "../project/bindings.ts";
import { examineCredentials, examineTools } from "../project/examine-tools.ts";
import { type Diagnostic, formatDiagnostic } from "../protocol/diagnostic.ts";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { SetupError } from "../system/setup-error.ts";
import { visible } from "../system/visible.ts";
import { answerHandling, dryRun } from "../toolclad/dry-run.ts";
import { prepareCall } from "../toolclad/prepare-call.ts";
import type { Tool } from "../toolclad/tool.ts";
import { jsonArgument } from "./arguments.ts";
import { type CommonOptions, printJson } from "./output.ts";

interface SchemaOptions extends CommonOptions {
  agent?: string;
}

interface TestOptions extends SchemaOptions {
  fact?: string[];
  input?: string;
  arg?: string[];
}

export async function list(options: CommonOptions): Promise<number> {
  const { tools, errors } = examineTools(options.project);
  if (options.json) printJson(tools.map(summaryOf));
  else if (tools.length === 0) console.log("No tools. A tool is a manifest named tools/NAME.clad.toml.");
  else for (const tool of tools) console.log(`${headingOf(tool)}\n  ${oneLine(tool.description)}`);
  if (errors.length > 0) throw broken(errors);
  return 0;
}

export async function schema(options: SchemaOptions, name: string): Promise<number> {
  const tool = findTool(options.project, name);
  const agent = await findAgent(options);
  const { description, parameters } = agent ? asOffered(agent.settings, tool) : tool;
  printJson({ name, description, parameters });
  return 0;
}

export async function test(options: TestOptions, name: string): Promise<number> {
  const tool = findTool(options.project, name);
  const bound = await boundArguments(options, tool);
  const preparation = prepareCall(tool, argumentsOf(options, tool), bound);
  if (!preparation.ok) {
    const { errors } = preparation;
    if (options.json) printJson({ ok: false, tool: summaryOf(tool), errors });
    const lines = errors.map(({ field, message, example }) =>
      visible(`  ${field}: ${message}${example === null ? "" : ` For example: ${stringifyJson(example)}`}`),
    );
    throw new SetupError(`${name} would refuse these arguments. Correct them:\n${lines.join("\n")}`);
  }
  const args = preparation.call.arguments;
  const wouldRun = dryRun(tool, args);
  const credentials = examineCredentials(options.project, tool);
  const handling = { ...answerHandling(tool, args), ...(bound && { bound: Object.keys(bound) }) };
  if (options.json)
    printJson({
      ok: true,
      tool: summaryOf(tool),
      arguments: args,
      would_run: wouldRun,
      ...(credentials.length > 0 && { credentials }),
      ...handling,
    });
  else {
    console.log(headingOf(tool));
    for (const [label, value] of Object.entries({ input: args, ...wouldRun, ...handling }))
      console.log(visible(`  ${label}: ${typeof value === "string" ? value : stringifyJson(value)}`));
    for (const { name, detail } of credentials) console.log(visible(`  credential ${name}: ${detail}`));
    console.log("The arguments are valid. Nothing was run, and no policy was asked.");
  }
  return 0;
}

/** Another tool's broken manifest is no obstacle, but a broken file that all tools share is. */
function findTool(dir: string, name: string): Tool {
  const { tools, errors } = examineTools(dir);
  const tool = tools.find((each) => each.name === name);
  const obstacles = errors.filter(({ file }) => !tool || !file.startsWith("tools/"));
  if (tool && obstacles.length === 0) return tool;
  if (tool) throw broken(obstacles);
  const advice =
    didYouMean(
      name,
      tools.map((each) => each.name),
    ) || " sekisho tools list names those that do.";
  const missing = `No tool named "${visible(name)}" loads.${advice}`;
  throw new SetupError(errors.length > 0 ? `${missing} ${broken(errors).message}` : missing);
}

async function findAgent({ project, agent: name }: SchemaOptions): Promise<Agent | undefined> {
  if (name === undefined) return undefined;
  const { loadRules } = await import("../project/load-rules.ts");
  const { agents } = await loadRules({ dir: project, env: process.env });
  const agent = agents.get(name);
  if (agent) return agent;
  const advice = didYouMean(name, agents.keys()) || " sekisho check names those that there are.";
  throw new SetupError(`The project has no agent "${visible(name)}".${advice}`);
}

async function boundArguments(options: TestOptions, tool: Tool): Promise<JsonObject | undefined> {
  const agent = await findAgent(options);
  if (!agent && options.fact)
    throw new SetupError("--fact fills in an agent's bound arguments. Add --agent NAME.");
  if (!agent) return undefined;
  const bound = bindArguments(agent, tool, Object.fromEntries(pairsOf("--fact", options.fact)));
  if (bound.ok) return bound.values;
  throw new SetupError(`${tool.name} would be refused. ${bound.reason} Give each fact as --fact name=value.`);
}

function broken(errors: readonly Diagnostic[]): SetupError {
  return new SetupError(`These files have errors:\n${errors.map(formatDiagnostic).map(visible).join("\n")}`);
}

function argumentsOf({ input = "{}", arg }: TestOptions, { specs }: Tool): JsonObject {
  const given = jsonArgument("--input", input);
  if (!isJsonObject(given)) throw new SetupError('--input must be one JSON object, such as {"id": 7}.');
  const args = new Map<string, Json>(Object.entries(given));
  for (const [name, text] of pairsOf("--arg", arg)) {
    if (args.has(name)) throw new SetupError(`The argument ${visible(name)} is given twice. Keep one.`);
    // Every other type reads its own text. To a json argument, any text would be a string.
    args.set(name, specs.get(name)?.type === "json" ? jsonArgument(`--arg ${name}`, text) : text);
  }
  return Object.fromEntries(args);
}

function pairsOf(flag: string, pairs: readonly string[] = []): [string, string][] {
  return pairs.map((pair) => {
    const at = pair.indexOf("=");
    if (at < 1)
      throw new SetupError(
        `${flag} ${visible(pair)} names no ${flag === "--arg" ? "argument" : "fact"}. Write ${flag} name=value.`,
      );
    return [pair.slice(0, at), pair.slice(at + 1)];
  });
}

function summaryOf(tool: Tool): JsonObject {
  const { name, version, description, file, backend, effect, sandboxed, network } = tool;
  return {
    name,
    version,
    description,
    file,
    backend,
    effect,
    risk_tier: tool.riskTier,
    requires_approval: tool.requiresApproval,
    sandboxed,
    network,
  };
}

function headingOf({ name, version, backend, effect, riskTier, requiresApproval }: Tool): string {
  const approval = requiresApproval ? ", needs approval" : "";
  return visible(`${name} ${version} (${backend}, ${effect}, ${riskTier} risk${approval})`);
}

function oneLine(text: string): string {
  return visible(text.trim().replace(/\s+/g, " "));
}
