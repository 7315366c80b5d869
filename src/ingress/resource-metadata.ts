// RFC 9728, by which an MCP client finds who issues the JWTs that an endpoint takes.
import type { IncomingHttpHeaders } from "node:http";
import type { Project } from "../project/project.ts";

export const METADATA_PATH = "/.well-known/oauth-protected-resource";

export interface ProtectedResource {
  /** Where the metadata is served. */
  url: string;
  metadata: { resource: string; authorization_servers: string[]; bearer_methods_supported: string[] };
}

/** Undefined where no caller of the endpoint at `path` uses JWTs. */
export function protectedResource(
  { settings, credentials, mcpEndpoints, findAgent }: Project,
  path: string,
  headers: IncomingHttpHeaders,
): ProtectedResource | undefined {
  const served = mcpEndpoints.get(path)?.agents;
  const base = settings.mcp.public_url ?? askedOrigin(headers);
  if (!served || !base) return undefined;
  const named = credentials.callers.flatMap(({ settings: { jwt, agents } }) =>
    jwt && agents.some((name) => served.some((agent) => agent === findAgent(name))) ? jwt.issuer : [],
  );
  const issuers = new Set([...named, ...(credentials.jwt ? [credentials.jwt.issuer] : [])]);
  if (issuers.size === 0) return undefined;
  const root = new URL(base).href.replace(/\/$/, "");
  return {
    url: root + METADATA_PATH + path,
    metadata: {
      resource: root + path,
      authorization_servers: [...issuers],
      bearer_methods_supported: ["header"],
    },
  };
}

/** The client's own word for where it called. It goes back only to that client, and is never cached. */
function askedOrigin({ host = "", "x-forwarded-proto": scheme }: IncomingHttpHeaders): string | undefined {
  const origin = `${scheme === "https" ? "https" : "http"}://${host}`;
  return /^[\w.:[\]-]+$/.test(host) && URL.canParse(origin) ? origin : undefined;
}
