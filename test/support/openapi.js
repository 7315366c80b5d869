// Checks replies against the OpenAPI document of the server that sent them.
import { get } from "node:http";
import { json } from "node:stream/consumers";

/** What a request can get before any operation is found for it. */
const BEFORE_ROUTING = [
  "not_found",
  "method_not_allowed",
  "malformed_request",
  "headers_too_large",
  "request_timeout",
  "unavailable",
];
const checkers = new Map();
const compilers = new Map();

/**
 * From now on, `send` checks this server's replies. Gives the step that ends that, which throws the first
 * mismatch again, in case the test took it for a lost connection. Without `apiUrl` there is no document.
 */
export function watchServer(url, apiUrl) {
  if (!apiUrl) return () => {};
  const mismatches = [];
  let loading;
  const load = (tag) => async () => {
    loading ??= readDocument(apiUrl).then(createChecker);
    const mismatchOf = await loading;
    return (method, target, reply) => {
      const mismatch = mismatchOf(tag, method, target, reply);
      if (!mismatch) return;
      const asked = `${method} ${target.slice(0, 200)} answered ${reply.status}`;
      mismatches.push(
        new Error(`${asked}, against its OpenAPI document: ${mismatch}\n${reply.text.slice(0, 1000)}`),
      );
      throw mismatches.at(-1);
    };
  };
  const own = [
    [new URL(url).origin, load("ingress")],
    [new URL(apiUrl).origin, load("operator")],
  ];
  for (const [origin, loader] of own) checkers.set(origin, loader);
  return () => {
    for (const [origin, loader] of own) if (checkers.get(origin) === loader) checkers.delete(origin);
    if (mismatches.length > 0) throw mismatches[0];
  };
}

export function checkerFor(origin) {
  return checkers.get(origin)?.();
}

function readDocument(apiUrl) {
  return new Promise((resolve, reject) => {
    get(`${apiUrl}/openapi.json`, { agent: false }, (response) => resolve(json(response))).on(
      "error",
      reject,
    );
  });
}

/** Gives a function that says how a reply of the listener `tag` departs from `document`, if it does. */
export async function createChecker(document) {
  const faultsOf = await compilerFor(document.components.schemas);
  const { responses } = document.components;
  const operations = operationsOf(document);
  return (tag, method, target, reply) => {
    const [path] = target.split(/[?#]/, 1);
    const operation = operations.find(
      (each) => each.tags.includes(tag) && each.methods.includes(method) && each.pattern.test(path),
    );
    const code = reply.body?.code;
    if (!operation && isOutsideDocument(tag, method, reply)) return undefined;
    if (!operation && !BEFORE_ROUTING.includes(code)) return "no such operation is listed";
    const listed = operation ? operation.responses[reply.status] : responses[code];
    if (!listed) return `${operation.operationId} does not list this status`;
    const response = listed.$ref ? responses[listed.$ref.split("/").at(-1)] : listed;
    return (
      headerMismatch(response, reply, faultsOf) ??
      (method !== "HEAD" && bodyMismatch(response, reply, faultsOf))
    );
  };
}

/** A preflight, a file of the console, or a refused HEAD, which has no body to name its code. */
function isOutsideDocument(tag, method, { status, headers }) {
  if (method === "OPTIONS" && status === 204) return "access-control-allow-origin" in headers;
  if (method === "HEAD" && status >= 400) return /json/.test(headers["content-type"]);
  return tag === "operator" && status < 400 && "content-security-policy" in headers;
}

/** Most particular first, as the server matches them. */
function operationsOf({ paths }) {
  const operations = Object.entries(paths).flatMap(([path, item]) =>
    Object.entries(item).map(([method, operation]) => {
      const isPrefix = operation["x-serves-paths-below"] ?? false;
      const source = (isPrefix ? path.replace(/\/$/, "") : path)
        .replaceAll(".", "\\.")
        .replace(/\{\w+\}/g, "[^/]*");
      const isHeadToo = method === "get" && operation.tags.includes("operator");
      const methods = [method.toUpperCase(), ...(isHeadToo ? ["HEAD"] : [])];
      return {
        ...operation,
        methods,
        isPrefix,
        pattern: new RegExp(`^${source}${isPrefix ? "(/|$)" : "$"}`),
      };
    }),
  );
  return operations.sort((left, right) => left.isPrefix - right.isPrefix);
}

function headerMismatch({ headers = {} }, reply, faultsOf) {
  for (const [name, { required, schema }] of Object.entries(headers)) {
    const value = reply.headers[name.toLowerCase()];
    const fault = value === undefined ? required && "is missing" : faultsOf(schema, value);
    if (fault) return `the header ${name} ${fault}`;
  }
  return undefined;
}

function bodyMismatch({ content, "x-may-be-empty": mayBeEmpty }, { headers, text, body }, faultsOf) {
  if (text === "" && (!content || mayBeEmpty)) return undefined;
  const type = headers["content-type"]?.split(";")[0];
  if (!content?.[type]) return `the media type ${type} is not listed`;
  return faultsOf(content[type].schema, /json/.test(type) ? body : text);
}

/** Servers mostly share their schemas, so each is compiled once for the whole test file. */
function compilerFor(schemas) {
  const text = JSON.stringify(schemas);
  if (!compilers.has(text)) compilers.set(text, createCompiler(text));
  return compilers.get(text);
}

async function createCompiler(schemasText) {
  const [{ Ajv2020 }, { default: addFormats }] = await Promise.all([
    import("ajv/dist/2020.js"),
    import("ajv-formats"),
  ]);
  const ajv = addFormats(
    new Ajv2020({ strict: false, inlineRefs: false, meta: false, validateSchema: false }),
  );
  ajv.addSchema({ components: { schemas: closed(schemasText) } }, "document");
  const compiled = new Map();
  return (schema, value) => {
    const text = JSON.stringify(schema);
    if (!compiled.has(text)) compiled.set(text, ajv.compile(closed(text)));
    const validate = compiled.get(text);
    return validate(value) ? undefined : JSON.stringify(validate.errors);
  };
}

/** The document lets later releases add members. This release must send only those that it lists. */
function closed(text) {
  return JSON.parse(text, (name, value) => {
    if (name === "$ref") return `document${value}`;
    return value?.type === "object" && value.properties ? { additionalProperties: false, ...value } : value;
  });
}
