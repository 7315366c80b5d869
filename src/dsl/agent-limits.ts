import { isJsonNumber } from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { parseDuration } from "../system/duration.ts";
import type { AgentLimits, DeclaredTier } from "./declarations.ts";
import type { Findings } from "./findings.ts";
import { textOf } from "./setting-values.ts";
import type { Setting } from "./syntax.ts";

export const LIMIT_KEYS = ["sandbox", "timeout", "max_memory_mb", "max_cpu_cores", "network_policy"];

const TIERS = new Map<string, DeclaredTier>([
  ["tier1", "tier1"],
  ["docker", "tier1"],
  ["tier2", "tier2"],
  ["gvisor", "tier2"],
  ["tier3", "firecracker"],
  ["firecracker", "firecracker"],
  ["e2b", "e2b"],
  ["landlock", "landlock"],
  ["tier0", "none"],
  ["none", "none"],
]);
const DAY_MS = 86_400_000;
const MEMORY_UNITS = new Map([
  ["", 1],
  ["mb", 1],
  ["mib", 1],
  ["gb", 1024],
  ["gib", 1024],
]);
const AMOUNT = /^(\d+(?:\.\d+)?)[ .]?([a-z]*)$/;
const NETWORK_POLICIES = new Map([
  ["deny_all", true],
  ["deny", true],
  ["none", true],
  ["allow_all", false],
  ["allow", false],
]);

/** Whether a setting is one that `readLimits` gives an effect to. */
export function isLimit({ key, value }: Setting): boolean {
  if (key !== "network_policy") return LIMIT_KEYS.includes(key);
  return NETWORK_POLICIES.has(textOf(value)?.toLowerCase() ?? "");
}

/** Each group is one block. A limit may appear once in a block, and blocks must agree. */
export function readLimits(groups: readonly Setting[][], findings: Findings): AgentLimits {
  function read<Value>(
    key: string,
    fix: string,
    parse: (setting: Setting) => Value | undefined,
  ): Value | undefined {
    let agreed: { value: Value; line: number } | undefined;
    for (const group of groups) {
      for (const [index, setting] of group.filter((entry) => entry.key === key && isLimit(entry)).entries()) {
        const value = parse(setting);
        if (value === undefined) {
          const advice = key === "sandbox" ? didYouMean(textOf(setting.value) ?? "", TIERS.keys()) : "";
          findings.add("error", "invalid_attribute", setting, `"${key}" must be ${fix}.${advice}`);
        } else if (agreed && (index > 0 || agreed.value !== value)) {
          const message = `"${key}" is already set on line ${agreed.line}. Keep one of the two.`;
          findings.add("error", "conflicting_attribute", setting, message);
        } else agreed = { value, line: setting.line };
      }
    }
    return agreed?.value;
  }
  const lowered = ({ value }: Setting): string => textOf(value)?.toLowerCase() ?? "";
  return {
    sandbox: read("sandbox", 'a known tier, such as "tier1" or "tier2"', (setting) =>
      TIERS.get(lowered(setting)),
    ),
    timeoutMs: read("timeout", "a time of at most 24 hours, such as 30s or 5m", (setting) =>
      readTimeout(setting, findings),
    ),
    maxMemoryMb: read("max_memory_mb", "a whole number of megabytes, such as 512", readMegabytes),
    maxCpuCores: read("max_cpu_cores", "a number above zero, such as 0.5", readCores),
    deniesNetwork:
      read("network_policy", '"deny_all"', (setting) => NETWORK_POLICIES.get(lowered(setting))) ?? false,
  };
}

/** The spelling of `30`, `30s`, `60.seconds` or `"1h 30m"`, in lower case. */
function spellingOf({ value }: Setting): string {
  if (value?.kind === "quantity") return (value.amount + value.unit).toLowerCase();
  if (value?.kind === "literal" && isJsonNumber(value.value)) return String(value.value);
  return textOf(value)?.trim().toLowerCase() ?? "";
}

function amountOf(setting: Setting): { amount: number; unit?: string } {
  const [, amount, unit] = AMOUNT.exec(spellingOf(setting)) ?? [];
  return { amount: Number(amount), unit };
}

function readTimeout(setting: Setting, findings: Findings): number | undefined {
  const { amount, unit } = amountOf(setting);
  const bareUnit = amount >= 1000 ? "milliseconds" : "seconds";
  const timeoutMs = parseDuration(spellingOf(setting), bareUnit);
  if (!timeoutMs || timeoutMs > DAY_MS) return undefined;
  if (unit === "") {
    const message = `timeout = ${amount} is read as ${bareUnit}: a bare number of 1000 or more is milliseconds, and a smaller one seconds. Write ${timeoutMs / 1000}s to say so.`;
    findings.add("note", "timeout_unit", setting, message);
  }
  return timeoutMs;
}

function readMegabytes(setting: Setting): number | undefined {
  const { amount, unit = "" } = amountOf(setting);
  const megabytes = amount * (MEMORY_UNITS.get(unit) ?? 0);
  return Number.isSafeInteger(megabytes) && megabytes > 0 ? megabytes : undefined;
}

function readCores(setting: Setting): number | undefined {
  const { amount, unit } = amountOf(setting);
  return unit === "" && amount > 0 && Number.isFinite(amount) ? amount : undefined;
}
