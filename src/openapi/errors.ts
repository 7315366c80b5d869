import { CATALOGUE, type CatalogueEntry, PROBLEM_CODES, type ProblemCode } from "../problems/catalogue.ts";
import { type RenderedProblem, renderProblem } from "../problems/render.ts";
import { SAMPLE_REQUEST_ID, SAMPLES } from "../problems/samples.ts";
import { problemSchema, stateProblemSchema } from "./problem-schema.ts";
import { type RouteSpec, roleFor } from "./route-spec.ts";
import type { Part, Schemas } from "./schemas.ts";

const ON_EVERY_ROUTE: ProblemCode[] = [
  "malformed_request",
  "headers_too_large",
  "request_timeout",
  "internal",
];
const ON_READING_A_BODY: ProblemCode[] = [
  "malformed_json",
  "validation_failed",
  "payload_too_large",
  "unsupported_media_type",
];
const HEADERS = {
  "X-Request-Id": "Equal to request_id.",
  "Cache-Control": "Always no-store.",
  "Retry-After": "Equal to retry_after_seconds.",
  "Idempotency-Replayed": "Whether this is a stored result.",
  "WWW-Authenticate": "The scheme that this route takes.",
  Allow: "The methods that this path takes.",
};

/** Describes error replies, and gathers them so that operations with the same codes share one description. */
export class ErrorResponses {
  readonly responses: Record<string, Part> = {};
  readonly examples: Record<string, Part> = {};
  readonly #schemas: Schemas;

  constructor(schemas: Schemas) {
    this.#schemas = schemas;
    for (const code of PROBLEM_CODES) this.#describe([code], undefined);
  }

  /** By status. `errorStatus` is that of `internal`. */
  of(operation: RouteSpec, errorStatus?: number): Record<number, Part> {
    const byStatus = new Map<number, ProblemCode[]>();
    for (const code of codesOf(operation)) {
      const { status } = sampleOf(code, true, errorStatus);
      byStatus.set(status, [...(byStatus.get(status) ?? []), code]);
    }
    return Object.fromEntries(
      Array.from(byStatus, ([status, codes]) => [status, this.#describe(codes, errorStatus)]),
    );
  }

  #describe(codes: ProblemCode[], errorStatus: number | undefined): Part {
    const name = codes.map((code) => nameOf(code, true, errorStatus)).join(".");
    const states = codes.filter((code) => "isState" in CATALOGUE[code]);
    this.responses[name] ??= {
      description: codes.map(advise).join("\n\n"),
      headers: headersOf(codes),
      content: {
        "application/problem+json": this.#content(codes, true, errorStatus),
        ...(states.length > 0 && { "application/json": this.#content(states, false, errorStatus) }),
      },
    };
    return { $ref: `#/components/responses/${name}` };
  }

  #content(codes: ProblemCode[], strict: boolean, errorStatus: number | undefined): Part {
    const examples: Part = {};
    for (const code of codes) {
      const name = nameOf(code, strict, errorStatus);
      const { body } = sampleOf(code, strict, errorStatus);
      this.examples[name] = { summary: body.title, value: body };
      examples[code] = { $ref: `#/components/examples/${name}` };
    }
    const base = this.#schemas.of(strict ? problemSchema : stateProblemSchema, "output");
    const narrowed = { type: "object", properties: { code: { enum: codes } }, additionalProperties: true };
    return { schema: { allOf: [base, narrowed] }, examples };
  }
}

function codesOf(route: RouteSpec): ProblemCode[] {
  const { problems, security, query, body } = route;
  const codes = new Set([...problems, ...ON_EVERY_ROUTE, ...(body ? ON_READING_A_BODY : [])]);
  if (security !== "none") codes.add("unauthorized");
  // A session is looked up in the store.
  if (security === "operator") codes.add("unavailable");
  if (roleFor(route)) codes.add("forbidden");
  if (query) codes.add("validation_failed");
  return PROBLEM_CODES.filter((code) => codes.has(code));
}

function sampleOf(code: ProblemCode, strict: boolean, errorStatus?: number): RenderedProblem {
  return renderProblem({ code, ...SAMPLES[code] }, { requestId: SAMPLE_REQUEST_ID, strict, errorStatus });
}

function nameOf(code: ProblemCode, strict: boolean, errorStatus: number | undefined): string {
  if (!strict) return `${code}-state`;
  const { status } = sampleOf(code, strict, errorStatus);
  return status === CATALOGUE[code].status ? code : `${code}-${status}`;
}

function advise(code: ProblemCode): string {
  const { title, waitSeconds, nextAction }: CatalogueEntry = CATALOGUE[code];
  return `\`${code}\`: ${title}. ${waitSeconds ? "Retryable" : "Not retryable unchanged"}. ${nextAction}`;
}

function headersOf(codes: ProblemCode[]): Part {
  const sent = codes.map((code) => sampleOf(code, true).headers);
  return Object.fromEntries(
    Object.entries(HEADERS).flatMap(([name, description]) => {
      const count = sent.filter((headers) => name.toLowerCase() in headers).length;
      const header = { description, required: count === codes.length, schema: { type: "string" } };
      return count > 0 ? [[name, header]] : [];
    }),
  );
}
