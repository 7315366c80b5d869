import { z } from "zod";
import type { Diagnostic, SourceText } from "../protocol/diagnostic.ts";
import { readToml } from "../system/toml.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import { Findings } from "./findings.ts";
import { type AddressRange, contains, isHostName, overlaps, parseTarget, type Target } from "./targets.ts";

type ScopeEntry = AddressRange | { kind: "host" | "subdomains"; text: string };

export interface Scope {
  allowed: ScopeEntry[];
  excluded: ScopeEntry[];
}

export const EMPTY_SCOPE: Scope = { allowed: [], excluded: [] };

const entries = z.array(z.string()).default([]);
const LISTS = {
  targets: "allowed",
  domains: "allowed",
  allowed_cidrs: "allowed",
  allowed_domains: "allowed",
  exclude: "excluded",
  blocked_cidrs: "excluded",
  blocked_domains: "excluded",
} as const;

const tables = z
  .array(
    z.strictObject({
      cidr: z.string(),
      description: z.string().optional(),
      reason: z.string().optional(),
      environment: z.string().optional(),
      restrictions: z.array(z.string()).optional(),
    }),
  )
  .default([]);

const scopeSchema = z.strictObject({
  scope: z.strictObject(Object.fromEntries(Object.keys(LISTS).map((key) => [key, entries]))).prefault({}),
  engagement: z.record(z.string(), z.unknown()).optional(),
  targets: tables,
  excluded: tables,
});

/** Reads `scope/scope.toml`. A file with an error allows nothing, since the broken entry may be an exclusion. */
export function readScope(source: SourceText): { scope: Scope; diagnostics: Diagnostic[] } {
  const file = readToml(source, scopeSchema);
  const findings = new Findings(source.file, file);
  const scope: Scope = { allowed: [], excluded: [] };
  const add = (side: keyof Scope, text: string, path: KeyPath): void => {
    const entry = parseEntry(text);
    if (entry) scope[side].push(entry);
    else {
      const forms = "an IP address, a CIDR range that starts at its first address, a host name or *.domain";
      findings.error(path, "invalid_value", `must be ${forms}.`);
    }
  };
  for (const [key, side] of Object.entries(LISTS)) {
    for (const [index, text] of (file.value?.scope[key] ?? []).entries())
      add(side, text, ["scope", key, index]);
  }
  for (const key of ["targets", "excluded"] as const) {
    for (const [index, { cidr, restrictions }] of (file.value?.[key] ?? []).entries()) {
      add(key === "targets" ? "allowed" : "excluded", cidr, [key, index, "cidr"]);
      if (restrictions?.length) {
        findings.warn([key, index, "restrictions"], "ignored_key", "is not enforced. Write it as a policy.");
      }
    }
  }
  if (file.value?.engagement) {
    findings.warn(["engagement"], "ignored_key", "is not enforced: the scope holds whatever its dates say.");
  }
  return { scope: findings.failed ? EMPTY_SCOPE : scope, diagnostics: findings.diagnostics };
}

function parseEntry(text: string): ScopeEntry | undefined {
  if (!text.startsWith("*.")) return parseTarget(text);
  const domain = text.slice(2).toLowerCase();
  return isHostName(domain) ? { kind: "subdomains", text: domain } : undefined;
}

export function scopeAllows(scope: Scope, target: Target): boolean {
  const allows = (entry: ScopeEntry): boolean => {
    if ("bits" in entry) return target.kind !== "host" && contains(entry, target);
    if (target.kind !== "host") return false;
    return entry.kind === "host" ? target.text === entry.text : target.text.endsWith(`.${entry.text}`);
  };
  return scope.allowed.some(allows) && !scopeExcludes(scope, target);
}

/** Unlike an allowing wildcard, an excluding one covers the apex too. */
export function scopeExcludes(scope: Scope, target: Target): boolean {
  return scope.excluded.some((entry) => {
    if ("bits" in entry) return target.kind !== "host" && overlaps(entry, target);
    return (
      target.text === entry.text || (entry.kind === "subdomains" && target.text.endsWith(`.${entry.text}`))
    );
  });
}
