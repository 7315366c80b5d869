import { type ArgumentSpec, factsOf } from "./argument-types.ts";
import type { Findings } from "./findings.ts";
import type { Field, HttpPlan } from "./http-request.ts";
import { stringsIn } from "./json-body.ts";
import { placeholdersIn, type Template } from "./template.ts";

/** The start of a GraphQL document, after any comments: an operation with its selection, or a selection alone. */
const DOCUMENT = /^(\s|#.*\n)*((query|mutation|subscription|fragment)\b[^{]*\{|\{\s*[A-Za-z_.#])/;

/**
 * A value in a GraphQL document is encoded only for the JSON or the URL around it. Once the service has decoded
 * that, a quote in the value ends its string, and the rest runs as GraphQL that no policy saw.
 */
export function refuseArgumentsInGraphql(
  { body, query }: HttpPlan,
  specs: ReadonlyMap<string, ArgumentSpec>,
  findings: Findings,
): void {
  const inJson =
    body?.encoding === "json" ? stringsIn(body.parts).filter(({ name }) => name === "query") : [];
  const places = {
    url: documentsInFields(query),
    body_template: [
      ...inJson
        .map(({ template }) => template)
        .filter((each) =>
          DOCUMENT.test(
            textOf(each)
              .slice(1)
              .replace(/\\[nrt]/g, "\n"),
          ),
        ),
      ...documentsInFields(body?.encoding === "form" ? body.fields : []),
    ],
  };
  for (const [key, documents] of Object.entries(places)) {
    for (const name of new Set(placeholdersIn(documents).map((piece) => piece.name))) {
      const spec = specs.get(name);
      if (!spec || !canHoldSyntax(spec)) continue;
      const rule = `puts {${name}} inside a GraphQL document, where a value could change the operation. Write $${name} there, and send it as "variables": {"${name}": {${name}}}. To select a field of that name, write { ${name} }.`;
      findings.error(["http", key], "argument_in_graphql", rule);
    }
  }
}

function canHoldSyntax({ type }: ArgumentSpec): boolean {
  const { kind } = factsOf(type);
  return kind !== "integer" && kind !== "boolean" && type !== "number" && type !== "enum";
}

function documentsInFields(fields: readonly Field[]): Template[] {
  return fields
    .map(({ template }) => template)
    .filter((template) => DOCUMENT.test(new URLSearchParams(textOf(template)).get("query") ?? ""));
}

function textOf(template: Template): string {
  return template.map((piece) => (typeof piece === "string" ? piece : "_")).join("");
}
