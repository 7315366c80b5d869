import { didYouMean } from "../protocol/suggest.ts";
import { LIMIT_KEYS } from "./agent-limits.ts";
import { SyntaxFault } from "./lexer.ts";
import { parsePolicy } from "./parse-policy.ts";
import { atNestedBlock, parseSetting, parseSettings } from "./parse-settings.ts";
import { parseBlock, parseStatement } from "./parse-statement.ts";
import { parseSignature, skipTypeDeclaration } from "./parse-type.ts";
import { isRestriction } from "./restrictions.ts";
import type { FunctionDeclaration, Place, PolicyBlock, Setting, Statement } from "./syntax.ts";
import { TokenReader } from "./token-reader.ts";

/** A block of settings, such as `webhook orders { ... }` or the attributes of a `with`. */
export interface Section extends Place {
  keyword: string;
  name?: string;
  settings: Setting[];
}

/** What both a file and an agent can hold. */
interface Items {
  sections: Section[];
  policies: PolicyBlock[];
  functions: FunctionDeclaration[];
}

export interface AgentSyntax extends Items, Place {
  name: string;
  parameters: string[];
  attributes: Setting[];
  body: Statement[];
}

export interface FileSyntax extends Items {
  agents: AgentSyntax[];
}

const MAX_AGENTS = 100;
/** What stands outside the agents is compiled once for each of them. */
const MAX_SHARED_TOKENS = 10_000;
const SECTIONS = [
  "metadata",
  "webhook",
  "schedule",
  "memory",
  "channel",
  "capabilities",
  "constraints",
  "executor",
  "resources",
  "security",
];
const SHARED_KEYWORDS = ["policy", "function", "with", "type", ...SECTIONS];
const TYPE_KEYWORDS = new Set(["type", "struct", "enum"]);
const STATEMENT_KEYWORDS = new Set(["let", "return", "if", "for", "while", "match", "try", "throw"]);
const RULE_KEYWORDS = new Set(["allow", "deny", "require"]);

/** Throws a `SyntaxFault` at the first thing that it cannot read. */
export function parseFile(text: string): FileSyntax {
  const reader = new TokenReader(text);
  const file: FileSyntax = { agents: [], sections: [], policies: [], functions: [] };
  let agentTokens = 0;
  while (reader.peek().kind !== "end") {
    if (reader.at("agent")) {
      if (file.agents.length === MAX_AGENTS)
        reader.fail(`at most ${MAX_AGENTS} agents in one file`, " Split it.");
      const before = reader.tokensRead;
      file.agents.push(parseAgent(reader));
      agentTokens += reader.tokensRead - before;
    } else if (reader.at("with")) file.sections.push(parseSection(reader));
    else if (reader.take("import")) skipImport(reader);
    else if (!parseSharedItem(reader, file)) {
      const advice = suggestKeyword(reader, ["agent", ...SHARED_KEYWORDS]);
      reader.fail("a declaration (agent, policy, metadata, webhook, schedule, function or type)", advice);
    }
    while (reader.take(";") || reader.take(","));
  }
  const [, second] = file.agents;
  if (second && reader.tokensRead - agentTokens > MAX_SHARED_TOKENS) {
    const message = `Expected at most ${MAX_SHARED_TOKENS} tokens outside the agents of a file that has several. Give this agent its own file.`;
    throw new SyntaxFault(second, message);
  }
  return file;
}

function suggestKeyword(reader: TokenReader, keywords: string[]): string {
  const { kind, text } = reader.peek();
  return kind === "word" && !keywords.includes(text) ? didYouMean(text, keywords) : "";
}

/** There are no modules. A script that uses an imported name is refused for that name. */
function skipImport(reader: TokenReader): void {
  if (reader.peek().kind === "string") reader.next();
  else
    do reader.path("a module's name");
    while (reader.take("."));
  if (reader.take("as")) reader.word('a name after "as"');
}

function parseSharedItem(reader: TokenReader, items: Items): boolean {
  const keyword = reader.spelling();
  if (keyword === "policy") items.policies.push(parsePolicy(reader));
  else if (keyword === "function" || keyword === "fn") items.functions.push(parseFunction(reader));
  else if (TYPE_KEYWORDS.has(keyword)) skipTypeDeclaration(reader);
  else if (SECTIONS.includes(keyword)) items.sections.push(parseSection(reader));
  else return false;
  return true;
}

function parseFunction(reader: TokenReader): FunctionDeclaration {
  const place = reader.place();
  reader.next();
  const name = reader.word("the function's name");
  return {
    name,
    parameters: parseSignature(reader),
    body: parseBlock(reader, `the function ${name}`),
    ...place,
  };
}

function parseSection(reader: TokenReader): Section {
  const place = reader.place();
  const keyword = reader.next().text;
  const name = !reader.at("{") && atNestedBlock(reader) ? reader.next().text : undefined;
  const what = `the ${keyword} block`;
  if (keyword !== "channel") return { keyword, name, settings: parseSettings(reader, what), ...place };
  // A channel's policies govern its chat adapter, which is not served.
  reader.list("{", what, "optional", () =>
    reader.at("policy") ? parsePolicy(reader) : parseSetting(reader),
  );
  return { keyword, name, settings: [], ...place };
}

function parseAgent(reader: TokenReader): AgentSyntax {
  const place = reader.place();
  reader.next();
  let name = reader.word("the agent's name");
  while (reader.take("-")) name += `-${reader.word("the rest of the agent's name")}`;
  const parameters = parseSignature(reader);
  const agent: AgentSyntax = { ...emptyAgent(name, place), parameters };
  reader.list("{", `the agent ${name}`, "optional", () => parseAgentItem(reader, agent));
  return agent;
}

export function emptyAgent(name: string, place: Place): AgentSyntax {
  const { line, column } = place;
  return {
    name,
    line,
    column,
    parameters: [],
    attributes: [],
    body: [],
    sections: [],
    policies: [],
    functions: [],
  };
}

function parseAgentItem(reader: TokenReader, agent: AgentSyntax): void {
  const word = reader.spelling();
  if (reader.atKey()) {
    if (RULE_KEYWORDS.has(word))
      reader.fail("an item of the agent", " A rule belongs inside policy NAME { ... }.");
    // Once statements have begun, `total = 1` is one more of them. A restriction must never be lost that way.
    const mayRestrict = LIMIT_KEYS.includes(word) || isRestriction(word) || word === "security";
    const isAssignment = agent.body.length > 0 && reader.at("=", 1) && !mayRestrict;
    if (isAssignment) agent.body.push(parseStatement(reader));
    else agent.attributes.push(parseSetting(reader));
  } else if (word === "with") parseWith(reader, agent);
  else if (word === "capabilities" && reader.at("[", 1)) agent.attributes.push(parseSetting(reader));
  else if (STATEMENT_KEYWORDS.has(word) || /^(?:[(.[]|[+\-*/%]=)$/.test(reader.spelling(1)))
    agent.body.push(parseStatement(reader));
  else if (!parseSharedItem(reader, agent))
    reader.fail(
      'policy, function, with, a setting (name = value) or "}"',
      suggestKeyword(reader, SHARED_KEYWORDS),
    );
}

function parseWith(reader: TokenReader, agent: AgentSyntax): void {
  // `with { sandbox = "tier2" }` sets a limit; read as a body, it would silently assign a variable.
  if (reader.at("{", 1) && LIMIT_KEYS.includes(reader.spelling(2))) {
    agent.sections.push(parseSection(reader));
    return;
  }
  const place = reader.place();
  reader.next();
  const settings: Setting[] = [];
  while (!reader.at("{")) {
    if (!reader.atKey()) reader.fail('an attribute (name = value) or "{" to open the body');
    settings.push(parseSetting(reader));
    reader.take(",");
  }
  agent.sections.push({ keyword: "with", settings, ...place });
  const body = parseBlock(reader, "the body");
  const context = settings.find(({ key }) => key === "context")?.value;
  if (context && body.length > 0 && !agent.parameters.includes("context"))
    agent.body.push({ kind: "let", name: "context", value: context, ...place });
  for (const statement of body) agent.body.push(statement);
}
