import { isIPv6 } from "node:net";
import { PROOF_HEADER } from "../protocol/sign-in.ts";
import { VERSION } from "../system/version.ts";
import { ErrorResponses } from "./errors.ts";
import { type IngressFacts, ingressOperations } from "./ingress-operations.ts";
import { type RouteSpec, roleFor, type Success } from "./route-spec.ts";
import { type Part, Schemas } from "./schemas.ts";

const DESCRIPTION = [
  "Runs AI agents for outside systems, once per Idempotency-Key.",
  "Every failure is a problem with a stable code. Read retryable, then effects, then do what next_action says.",
  "An unknown path answers not_found, and an unknown method method_not_allowed; components.responses describes every code.",
].join(" ");
const SECURITY_SCHEMES = {
  caller: { type: "http", scheme: "bearer", description: "A caller's token, or a JWT." },
  operator: {
    type: "http",
    scheme: "bearer",
    description: "An operator's token. Each operation's x-role is the least role that it needs.",
  },
  session: {
    type: "apiKey",
    in: "header",
    name: PROOF_HEADER,
    description: "The proof that finishSignIn gave. It works only with the cookie that was set with it.",
  },
};
const ACCEPTED = { none: [], caller: [{ caller: [] }], operator: [{ operator: [] }, { session: [] }] };
const REQUEST_ID = { required: true, schema: { type: "string" } };

/** Both listeners in one OpenAPI 3.1 document. It takes a while to build, so `import()` this on first use. */
export function openApiDocument(input: {
  project: IngressFacts;
  operatorOperations: readonly RouteSpec[];
}): Part {
  const { bind_address, port, response_control } = input.project.settings.http;
  const ingress = `http://${isIPv6(bind_address) ? `[${bind_address}]` : bind_address}:${port}`;
  const listeners = [
    {
      tag: "ingress",
      operations: ingressOperations(input.project),
      errorStatus: response_control.error_status,
      servers: [{ url: "{ingress}", variables: { ingress: { default: ingress } } }],
    },
    { tag: "operator", operations: input.operatorOperations },
  ];
  const schemas = new Schemas();
  const errors = new ErrorResponses(schemas);
  const paths: Record<string, Part> = {};
  const ids = new Set<string>();
  for (const { tag, operations, errorStatus, servers } of listeners) {
    for (const operation of operations) {
      const path = operation.path.replace(/:(\w+)/g, "{$1}");
      // Paths such as /a-b and /a_b give one name.
      const operationId = ids.has(operation.id) ? `${operation.id}_${ids.size}` : operation.id;
      ids.add(operationId);
      paths[path] = {
        ...paths[path],
        [operation.method.toLowerCase()]: {
          operationId,
          tags: [tag],
          servers,
          ...describeRequest(operation, schemas),
          responses: { ...errors.of(operation, errorStatus), ...describeSuccesses(operation, schemas) },
        },
      };
    }
  }
  const { responses, examples } = errors;
  return {
    openapi: "3.1.0",
    info: { title: "Sekisho", version: VERSION, description: DESCRIPTION },
    servers: [{ url: "/", description: "The operator API." }],
    tags: [
      { name: "ingress", description: "The listener that outside systems call." },
      { name: "operator", description: "The operators' listener, on a port of its own." },
    ],
    paths,
    components: { schemas: schemas.named, responses, examples, securitySchemes: SECURITY_SCHEMES },
  };
}

function describeRequest(operation: RouteSpec, schemas: Schemas): Part {
  const { summary, description, security, path, headers, query, body, servesBelow } = operation;
  const inPath = Array.from(path.matchAll(/:(\w+)/g), ([, name = ""]) => ({
    name,
    in: "path",
    description: operation.parameters?.[name],
    required: true,
    schema: { type: "string" },
  }));
  const content = body && { schema: schemas.of(body.schema, "input"), example: body.example };
  return {
    summary,
    description,
    "x-serves-paths-below": servesBelow,
    "x-role": roleFor(operation),
    security: ACCEPTED[security],
    parameters: [
      ...inPath,
      ...schemas.members(query, "input").map(([name, rest]) => ({ name, in: "query", ...rest })),
      ...schemas.members(headers, "input").map(([name, rest]) => ({ name, in: "header", ...rest })),
    ],
    requestBody: body && {
      required: !body.optional,
      content: Object.fromEntries((body.mediaTypes ?? ["application/json"]).map((type) => [type, content])),
    },
  };
}

function describeSuccesses(operation: RouteSpec, schemas: Schemas): Record<number, Part> {
  const successes = [...operation.successes, ...(operation.refusals ?? [])];
  const statuses = new Set(successes.map(({ status }) => status));
  return Object.fromEntries(
    Array.from(statuses, (status) => [
      status,
      describeStatus(
        successes.filter((success) => success.status === status),
        schemas,
      ),
    ]),
  );
}

function describeStatus(forms: Success[], schemas: Schemas): Part {
  const bodies = new Map<string, Part[]>();
  const headers: Part = { "X-Request-Id": REQUEST_ID };
  for (const { schema, mediaType = "application/json", headers: own } of forms) {
    if (schema) bodies.set(mediaType, [...(bodies.get(mediaType) ?? []), schemas.of(schema, "output")]);
    for (const [name, header] of schemas.members(own, "output")) {
      const isInAll = forms.every((form) => form.headers?.shape[name]);
      headers[name] = { ...header, required: header.required && isInAll };
    }
  }
  const content = Array.from(bodies, ([type, anyOf]) => [
    type,
    { schema: anyOf.length > 1 ? { anyOf } : anyOf[0] },
  ]);
  return {
    description: forms.map(({ description }) => description).join(" "),
    headers,
    ...(bodies.size > 0 && { content: Object.fromEntries(content) }),
    ...(bodies.size > 0 && forms.some(({ schema }) => !schema) && { "x-may-be-empty": true }),
  };
}
