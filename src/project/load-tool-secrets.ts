import { resolve } from "node:path";
import { didYouMean } from "../protocol/suggest.ts";
import { looksLikeReference } from "../secrets/resolver.ts";
import { type McpServer, readMcpConfig } from "../toolclad/mcp-config.ts";
import type { Tool } from "../toolclad/tool.ts";
import { secretsIn, secretsOf } from "../toolclad/tool-secrets.ts";
import type { Place } from "./findings.ts";
import type { Loading } from "./site.ts";

const PREFIX = "TOOLCLAD_SECRET_";
/** As in `Bearer env://TOKEN`. */
const SCHEME = /^\w+ +/;

const variableOf = (name: string): string => PREFIX + name.toUpperCase().replaceAll(/\W/g, "_");

/** Resolves every such variable, not only those of today's tools: a resumed run may have an older tool. */
export async function loadToolSecrets(
  { site, env, secrets, findings, hasSettings, placeOf }: Loading,
  tools: readonly Tool[],
  servers: ReadonlyMap<string, McpServer>,
): Promise<(name: string) => string | undefined> {
  const values = new Map<string, string | undefined>();
  for (const [variable, written] of Object.entries(env)) {
    if (!variable.startsWith(PREFIX) || !written) continue;
    const user = tools.find((tool) => tool.secrets.some((name) => variableOf(name) === variable));
    values.set(variable, await secrets.resolve(written, () => ({ file: user?.file ?? ".env", line: 1 })));
  }
  const minted = Object.keys(site.settings.credentials);
  for (const name of minted.filter((each) => values.has(variableOf(each)))) {
    const message = `${variableOf(name)} is set too, but {_secret:${name}} means this credential. Unset the variable, or rename one.`;
    findings.warn(placeOf(["credentials", name]), "invalid_value", message);
  }
  // Broken settings would hide their credentials.
  for (const tool of hasSettings ? tools : []) {
    const isUnset = (name: string): boolean => !minted.includes(name) && !values.has(variableOf(name));
    for (const name of secretsOf(tool, servers).filter(isUnset)) {
      const file = tool.secrets.includes(name) ? tool.file : "mcp-config.toml";
      const message = `{_secret:${name}} needs ${variableOf(name)}. Set it in the environment or in .env, to the secret or to a reference. Or add [credentials.${name}] to the settings.${didYouMean(name, minted)}`;
      findings.error({ file, line: 1 }, "unresolved_secret", message);
    }
  }
  return (name) => values.get(variableOf(name));
}

/** The servers of `mcp-config.toml`, with their secret references resolved: those of all, or of `only` one. */
export async function loadMcpServers(
  { site, files, secrets, findings }: Loading,
  only?: string,
): Promise<Map<string, McpServer>> {
  const source = files.read("mcp-config.toml");
  if (!source) return new Map();
  const { servers, diagnostics, lineOf } = readMcpConfig(source);
  findings.add(diagnostics);
  for (const [name, server] of servers) {
    if (only !== undefined && name !== only) continue;
    const [key, table] = server.transport === "stdio" ? ["env", server.env] : ["headers", server.headers];
    for (const [member, written] of Object.entries(table)) {
      const scheme = SCHEME.exec(written)?.[0] ?? "";
      const rest = written.slice(scheme.length);
      const place = (): Place => ({ file: source.file, line: lineOf(["servers", name, key, member]) });
      if (looksLikeReference(rest)) table[member] = scheme + ((await secrets.resolve(rest, place)) ?? "");
      else if (member.toLowerCase() === "authorization" && secretsIn(rest).length === 0)
        secrets.known.add(rest);
    }
    if (server.transport === "stdio")
      for (const mount of server.mounts) mount.source = resolve(site.dir, mount.source);
  }
  return servers;
}
