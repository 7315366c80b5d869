import type { Expression, ExpressionOf } from "../../dsl/syntax.ts";

/** What one item of an `allow` or `deny` refers to. */
export type Selector = (
  | { kind: "llm" | "every-topic" | "every-tool" | "everything" | "nothing" }
  | { kind: "topic" | "tool"; name: string }
  /** A capability, or a tool that the project does not have. */
  | { kind: "unknown"; name: string }
) & {
  /** The bare words between its parentheses, which its condition may read. */
  placeholders?: string[];
  /** It narrows the action in a way that cannot be tested, as `read("/tmp")` does. */
  isVague?: boolean;
};

const WILDCARDS = new Set(["*", "any", "all", "_"]);
const TOOL_VERBS = new Set(["use", "use_tool", "call_tool", "invoke_tool", "execute_tool"]);

export function bareTopic(topic: string): string {
  return topic.replace(/^topic:\/\//, "");
}

export function selectorsOf(subject: Expression, tools: ReadonlySet<string>): Selector[] {
  // An empty allow list must still count as an allow, or it would let every tool through.
  if (subject.kind === "array" && subject.items.length === 0) return [{ kind: "nothing" }];
  if (subject.kind === "array") return subject.items.flatMap((item) => selectorsOf(item, tools));
  if (subject.kind === "literal" && typeof subject.value === "boolean")
    return [{ kind: subject.value ? "everything" : "nothing" }];
  if (subject.kind === "call") return [callSelector(subject, tools)];
  const name = nameOf(subject);
  if (name === undefined) return [{ kind: "unknown", name: "an expression" }];
  if (tools.has(name) && name !== "publish") return [{ kind: "tool", name }];
  if (name === "publish") return [{ kind: "every-topic" }];
  return [WILDCARDS.has(name) ? { kind: "everything" } : { kind: "unknown", name }];
}

function nameOf(expression: Expression | undefined): string | undefined {
  if (expression?.kind === "name") return expression.name;
  if (expression?.kind === "literal")
    return typeof expression.value === "string" ? expression.value : undefined;
  // A tool's name may hold hyphens, and the parser reads `send-mail` as a subtraction.
  if (expression?.kind !== "binary" || expression.operator !== "-") return undefined;
  const [left, right] = [nameOf(expression.left), nameOf(expression.right)];
  return left && right && `${left}-${right}`;
}

function callSelector({ name: verb, args }: ExpressionOf<"call">, tools: ReadonlySet<string>): Selector {
  const [first, ...rest] = args.map(({ value }) => value);
  const object = nameOf(first) ?? "";
  const placeholders = args.flatMap(({ name, value }) =>
    name === undefined && value.kind === "name" && !value.name.includes("::") ? [value.name] : [],
  );
  const narrowedByRest = rest.some(({ kind }) => kind !== "name");
  if (verb === "use" && object.toLowerCase() === "llm") return { kind: "llm", isVague: rest.length > 0 };
  if (verb === "publish") {
    const name = first?.kind === "literal" ? bareTopic(object) : "";
    if (name && !name.includes("*")) return { kind: "topic", name, placeholders, isVague: narrowedByRest };
    const isWildcard = placeholders.length === args.length || (name === "*" && !narrowedByRest);
    return { kind: "every-topic", placeholders, isVague: !isWildcard };
  }
  if (tools.has(verb))
    return { kind: "tool", name: verb, placeholders, isVague: placeholders.length < args.length };
  if (!TOOL_VERBS.has(verb) || !object) return { kind: "unknown", name: verb };
  if (tools.has(object)) return { kind: "tool", name: object, isVague: rest.length > 0 };
  if (WILDCARDS.has(object) || object === "tool") return { kind: "every-tool", isVague: rest.length > 0 };
  return { kind: "unknown", name: object };
}
