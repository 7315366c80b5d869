import { createEgress } from "../../egress/create-egress.ts";
import { loadMcpServers } from "../../project/load-tool-secrets.ts";
import { beginLoading, refuseErrors } from "../../project/site.ts";
import { isJsonObject, type JsonObject, memberOf } from "../../protocol/json.ts";
import { didYouMean } from "../../protocol/suggest.ts";
import { createRedactor } from "../../secrets/redactor.ts";
import type { Environment } from "../../secrets/resolved.ts";
import { SetupError } from "../../system/setup-error.ts";
import { visible } from "../../system/visible.ts";
import { shorten } from "../../tools/raw-output.ts";
import { argumentsOf } from "../arguments.ts";
import { type Draft, Unimportable } from "../candidate.ts";
import { type ImportReport, importTools } from "../import-tools.ts";
import { hasAlternatives } from "../members.ts";
import { withCredentials } from "./credentials.ts";
import { listTools } from "./list-tools.ts";

interface McpImport {
  project: string;
  env: Environment;
  only?: string[];
}

/** Writes a manifest for each tool of a server in `mcp-config.toml`. */
export async function importMcp(name: string, { project, env, only }: McpImport): Promise<ImportReport> {
  const loading = await beginLoading({ dir: project, env });
  const { site, secrets, findings } = loading;
  const servers = await loadMcpServers(loading, name);
  refuseErrors(findings.all);
  const server = servers.get(name);
  if (!server) {
    const advice = didYouMean(name, servers.keys()) || " Add it there first.";
    throw new SetupError(visible(`mcp-config.toml has no server named "${name}".${advice}`));
  }
  const source = `the MCP server "${name}"`;
  const egress = createEgress({ allowPrivate: site.settings.egress.allow_private, proxies: site.proxies });
  try {
    const listed = await withCredentials(server, loading, egress)
      .then((ready) => listTools(site, ready, egress))
      .catch((error: unknown) => {
        if (!(error instanceof SetupError)) throw error;
        const cause = shorten(createRedactor(secrets.known).text(error.message));
        throw new SetupError(visible(`Nothing was written, since ${source} could not be read. ${cause}`));
      });
    // Manifests are committed, and a server may echo its credential.
    const redactor = createRedactor(secrets.known);
    const candidates = listed.map(({ definition, pin }) => {
      const shown = redactor.json(definition) as JsonObject;
      return { id: String(shown.name), draft: () => draftOf(name, shown, pin) };
    });
    return importTools({ project, source, candidates, only });
  } finally {
    await egress.close();
  }
}

function draftOf(server: string, definition: JsonObject, pin: string): Draft {
  const { name, title, description, inputSchema, annotations, execution } = definition;
  if (!isJsonObject(inputSchema)) throw new Unimportable("The server gives it no input schema.");
  if (memberOf(execution, "taskSupport") === "required")
    throw new Unimportable("It runs only as an MCP task, which Sekisho does not start.");
  const { args, renamed } = argumentsOf(inputSchema);
  const notes = [
    memberOf(annotations, "readOnlyHint") === true &&
      'The server says that this tool only reads. If you agree, set effect = "read".',
    hasAlternatives(inputSchema) && "Only the server checks which of these arguments go together.",
  ];
  return {
    description: String([description, title, name].find((text) => typeof text === "string" && text.trim())),
    version: "1.0.0",
    effect: "write",
    args,
    backend: { mcp: { server, tool: String(name), pin, field_map: renamed } },
    notes: notes.filter((note) => note !== false),
  };
}
