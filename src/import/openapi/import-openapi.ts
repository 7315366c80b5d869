import { isJsonObject, type Json, type JsonObject, memberOf } from "../../protocol/json.ts";
import { SetupError } from "../../system/setup-error.ts";
import { type Candidate, type Draft, Unimportable } from "../candidate.ts";
import { type ImportReport, importTools } from "../import-tools.ts";
import { dereferenced } from "../references.ts";
import { entriesIn, type Written } from "./operation.ts";
import { departureOf, readDescription } from "./read-description.ts";
import { requestOf } from "./request.ts";
import { baseUrlOf, credentialOf, securitySchemesOf } from "./service.ts";

export interface OpenApiRequest {
  project: string;
  only?: string[];
  baseUrl?: string;
  secret?: string;
}

const METHODS = new Set("get head post put patch delete options trace query".split(" "));

/** `advice` is what the person should know about the import as a whole. */
export async function importOpenApi(
  file: string,
  { project, only, baseUrl, secret }: OpenApiRequest,
): Promise<{ report: ImportReport; advice: string[] }> {
  if (secret !== undefined && !/^[\w./-]+$/.test(secret)) {
    throw new SetupError(
      "--secret takes the name of a secret or credential, such as api_token. Nothing was written.",
    );
  }
  const document = readDescription(file);
  const departure = await departureOf(document);
  const bases = new Set<string>();

  function draftOf(written: Written, method: string, path: string): Draft {
    const target = {
      method,
      path,
      baseUrl: baseUrlOf(written, baseUrl),
      credential: secret === undefined ? undefined : credentialOf(document, secret),
    };
    const { args, http, notes } = requestOf(written, target);
    bases.add(target.baseUrl);
    return {
      description: descriptionOf(written.operation) || `${method} ${path}`,
      version: String(memberOf(document.info, "version") ?? "") || "1",
      effect: method === "GET" || method === "HEAD" ? "read" : "write",
      args,
      backend: { http },
      notes,
    };
  }

  const candidates = entriesIn(document.paths)
    .filter(([path]) => !path.startsWith("x-"))
    .flatMap(([path, item]) => candidatesAt(document, path, item, draftOf));
  const source = `the description "${memberOf(document.info, "title") ?? ""}"`;
  const report = importTools({ project, source, candidates, only });
  const needsSecret = secret === undefined && securitySchemesOf(document).length > 0;
  const advice = [
    departure && `The description is not wholly valid, so review with care: ${departure}`,
    bases.size > 0 &&
      `Requests${secret ? `, and the secret ${secret},` : ""} go to ${[...bases].join(" and ")}.`,
    needsSecret &&
      "The service takes credentials, and these tools send none. To add one, import with --secret NAME.",
  ];
  return { report, advice: advice.filter((line) => typeof line === "string") };
}

function candidatesAt(
  document: JsonObject,
  path: string,
  written: Json,
  draftOf: (written: Written, method: string, path: string) => Draft,
): Candidate[] {
  let item: Json;
  try {
    item = dereferenced(document, written);
  } catch (error) {
    return [refused(path, error)];
  }
  if (!isJsonObject(item)) return [refused(path, new Unimportable("It holds no operations."))];
  const others = entriesIn(item.additionalOperations);
  return [...entriesIn(item).filter(([key]) => METHODS.has(key)), ...others].map(([method, operation]) => {
    const id = String(memberOf(operation, "operationId") || `${method} ${path}`);
    const draft = (): Draft => {
      // Some descriptions keep each operation in a file of its own.
      const whole = dereferenced(document, operation);
      if (!isJsonObject(whole)) throw new Unimportable("It is not an object.");
      return draftOf({ document, item, operation: whole }, method.toUpperCase(), path);
    };
    return { id, draft };
  });
}

function refused(id: string, error: unknown): Candidate {
  return {
    id,
    draft() {
      throw error;
    },
  };
}

function descriptionOf({ summary, description, deprecated }: JsonObject): string {
  const parts = [deprecated === true && "Deprecated.", summary, description].filter(
    (part) => typeof part === "string",
  );
  return [...new Set(parts.map((part) => part.trim()))].filter(Boolean).join("\n\n");
}
