import { isJsonObject } from "../protocol/json.ts";
import { HTTP_KEYS } from "./settings.ts";

/** By table, Symbiont's name for each key that we share, and ours. */
const SHARED_KEYS = new Map([
  [
    "http",
    new Map([
      ...HTTP_KEYS.map((key): [string, string] => [key, key]),
      ["bind", "bind_address"],
      ["audit", "audit_enabled"],
    ]),
  ],
  ["api", new Map(["bind_address", "port", "token"].map((key) => [key, key]))],
  ["sandbox", new Map([["tier", "tier"]])],
]);
const TIERS = new Map([
  ["docker", "tier1"],
  ["gvisor", "tier2"],
  ["tier0", "none"],
]);

/** The settings that `symbiont.toml` or `symbi.toml` shares with ours. The rest are added to `ignored`. */
export function fromSymbiont(document: Record<string, unknown>, ignored: string[]): Record<string, unknown> {
  const settings: Record<string, Record<string, unknown>> = {};
  for (const [name, table] of Object.entries(document)) {
    const shared = SHARED_KEYS.get(name);
    if (!shared || !isJsonObject(table)) {
      ignored.push(name);
      continue;
    }
    const ours: Record<string, unknown> = {};
    for (const [key, value] of Object.entries(table)) {
      const ourKey = shared.get(key);
      if (ourKey === undefined) ignored.push(`${name}.${key}`);
      else ours[ourKey] = ourKey === "tier" ? tierOf(value) : value;
    }
    settings[name] = ours;
  }
  return settings;
}

function tierOf(value: unknown): unknown {
  return typeof value === "string" ? (TIERS.get(value.toLowerCase()) ?? value.toLowerCase()) : value;
}
