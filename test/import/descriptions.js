// Imports a description into a new project, and builds requests from the manifests as they were written.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { importOpenApi } from "../../src/import/openapi/import-openapi.ts";
import { examineTools } from "../../src/project/examine-tools.ts";
import { dryRun } from "../../src/toolclad/dry-run.ts";
import { prepareCall } from "../../src/toolclad/prepare-call.ts";
import { temporaryFolder, writeFiles } from "../support/project.js";

export const describing = (paths, rest = {}) => ({
  openapi: "3.0.3",
  info: { title: "Shop", version: "2.1" },
  servers: [{ url: "https://shop.example.com/v2" }],
  paths,
  ...rest,
});

export const operation = (operationId, rest = {}) => ({
  operationId,
  responses: { 200: { description: "Done" } },
  ...rest,
});

export const jsonBody = (schema) => ({ requestBody: { content: { "application/json": { schema } } } });

/** `description` is an object, or the file's own text or bytes. */
export async function imported(description, { project = temporaryFolder(), ...options } = {}) {
  const isSaved = typeof description === "string" || Buffer.isBuffer(description);
  writeFiles(project, { description: isSaved ? description : JSON.stringify(description) });
  const { report, advice } = await importOpenApi(join(project, "description"), { project, ...options });
  const { tools, errors } = examineTools(project);
  const tool = (name) => tools.find((each) => each.name === name);
  const reasons = Object.fromEntries(report.skipped.map(({ id, reason }) => [id, reason]));
  return {
    ...report,
    advice,
    project,
    errors,
    reasons,
    tool,
    request: (name, args) => requestOf(tool(name), args),
  };
}

/** The request that a call would make, or the fields that are refused. */
export function requestOf(tool, args) {
  const preparation = prepareCall(tool, args);
  if (!preparation.ok) return { refused: preparation.errors.map(({ field }) => field) };
  return dryRun(tool, preparation.call.arguments);
}

export const filesIn = (project) => readdirSync(project, { recursive: true }).sort();
