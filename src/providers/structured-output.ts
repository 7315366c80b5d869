import { isJsonObject, type Json, type JsonObject } from "../protocol/json.ts";
import { textOfReply } from "./answer-text.ts";
import type { ModelOutcome, ModelReply, ModelRequest, Provider } from "./provider.ts";
import { objectsIn } from "./wire-format.ts";

/** These shape a value in ways that the subset cannot say, and leaving them out could rule out every right answer. */
const OUTSIDE_THE_SUBSET = ["allOf", "if", "patternProperties", "prefixItems", "dependentSchemas"];
const KEPT = ["type", "enum", "const", "required", "$ref", "description"];
const CODE_FENCE = /^```(?:json)?[ \t]*\r?\n(.*)```$/is;

class OutsideTheSubset extends Error {}

/** A schema in the subset that providers enforce. `isStrict` is OpenAI's further rule that no member is optional. */
interface Reduced {
  schema: JsonObject;
  isStrict: boolean;
}

/** Leaves out bounds, patterns and formats, which providers refuse. The run checks the answer against the whole. */
export function reduceSchema(whole: JsonObject): Reduced | undefined {
  let isStrict = true;
  const each = (named: Json): JsonObject =>
    Object.fromEntries(Object.entries(named ?? {}).map(([name, schema]) => [name, reduce(schema)]));
  const reduce = (schema: Json | undefined): JsonObject => {
    if (!isJsonObject(schema) || OUTSIDE_THE_SUBSET.some((keyword) => keyword in schema))
      throw new OutsideTheSubset();
    const reduced = Object.fromEntries(Object.entries(schema).filter(([keyword]) => KEPT.includes(keyword)));
    for (const keyword of ["$defs", "definitions"])
      if (schema[keyword]) reduced[keyword] = each(schema[keyword]);
    const forms = schema.anyOf ?? schema.oneOf;
    if (forms && schema.type) throw new OutsideTheSubset();
    if (forms) return { ...reduced, anyOf: objectsIn(forms).map(reduce) };
    if (!["type", "enum", "const", "$ref"].some((keyword) => keyword in schema)) throw new OutsideTheSubset();
    if (!schema.type && !schema.$ref) isStrict = false;
    const types = [schema.type].flat();
    if (types.includes("array")) reduced.items = reduce(schema.items);
    if (!types.includes("object")) return reduced;
    const names = Object.keys(schema.properties ?? {});
    const required = [schema.required ?? []].flat() as string[];
    if (names.length === 0 || schema.additionalProperties || required.some((name) => !names.includes(name)))
      throw new OutsideTheSubset();
    if (names.some((name) => !required.includes(name))) isStrict = false;
    return { ...reduced, properties: each(schema.properties as Json), additionalProperties: false };
  };
  try {
    const schema = reduce(whole);
    return { schema, isStrict };
  } catch (error) {
    if (error instanceof OutsideTheSubset) return undefined;
    throw error;
  }
}

/** As both of OpenAI's APIs take a schema. Without `strict` they take any. */
export function openAiSchemaOf(whole: JsonObject): { name: string; schema: JsonObject; strict: boolean } {
  const reduced = reduceSchema(whole);
  return { name: "answer", schema: reduced?.schema ?? whole, strict: reduced?.isStrict ?? false };
}

/**
 * Passes `outputSchema` on only where it can do no harm. Unless a server `callsToolsUnderSchema`, it forces the
 * very first reply into the schema, and no tool is ever called. A server that refuses the schema is asked without.
 */
export function withStructuredOutput(provider: Provider, callsToolsUnderSchema: boolean): Provider {
  const refused = new WeakSet<JsonObject>();
  return {
    ...provider,
    async complete(request: ModelRequest, signal: AbortSignal): Promise<ModelOutcome> {
      const { outputSchema: schema, tools, history } = request;
      if (!schema) return provider.complete(request, signal);
      const plain = { ...request, outputSchema: undefined };
      const mayCallTools = tools.length > 0 && history.at(-1)?.correction === undefined;
      if (schema.type !== "object" || refused.has(schema) || (mayCallTools && !callsToolsUnderSchema))
        return provider.complete(plain, signal);
      const outcome = await provider.complete(request, signal);
      if (!mayRefuseSchema(outcome)) return outcome;
      const second = await provider.complete(plain, signal);
      if (second.ok) refused.add(schema);
      return second;
    },
  };
}

/** Ollama answers 500 to a schema that it cannot turn into a grammar. */
function mayRefuseSchema(outcome: ModelOutcome): boolean {
  if (outcome.ok) return false;
  return (
    outcome.failure.kind === "rejected" || /invalid JSON schema/.test(outcome.failure.providerMessage ?? "")
  );
}

/** A model that is only asked for JSON often puts a code fence around it. */
export function jsonTextOf(reply: ModelReply): string {
  const text = textOfReply(reply).trim();
  return CODE_FENCE.exec(text)?.[1] ?? text;
}
