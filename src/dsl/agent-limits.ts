import { isJsonNumber } from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import type { AgentLimits, DeclaredTier } from "./declarations.ts";
import type { Findings } from "./findings.ts";
import { textOf } from "./setting-values.ts";
import type { Expression, Setting } from "./syntax.ts";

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
const TIME_UNITS: [RegExp, number][] = [
  [/^(?:ms|milliseconds?)$/, 1],
  [/^(?:s|secs?|seconds?)$/, 1000],
  [/^(?:m|mins?|minutes?)$/, 60_000],
  [/^(?:h|hrs?|hours?)$/, 3_600_000],
  [/^(?:d|days?)$/, DAY_MS],
];
const MEMORY_UNITS = new Map([
  ["", 1],
  ["mb", 1],
  ["mib", 1],
  ["gb", 1024],
  ["gib", 1024],
]);
const AMOUNT = /(\d+(?:\.\d+)?)[ .]?([a-z]*) */g;
const MAX_AMOUNT_LENGTH = 100;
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

/** The parts of `30`, `30s`, `60.seconds` or `"1h 30m"`; none where the value is no amount. */
function amountsOf(value: Expression | undefined): { amount: number; unit: string }[] {
  let text = textOf(value)?.trim() ?? "";
  if (value?.kind === "quantity") text = value.amount + value.unit;
  else if (value?.kind === "literal" && isJsonNumber(value.value)) text = String(value.value);
  const parts = text.length > MAX_AMOUNT_LENGTH ? [] : [...text.toLowerCase().matchAll(AMOUNT)];
  const isWhole = parts.map(([part]) => part).join("").length === text.length;
  return isWhole ? parts.map(([, amount, unit = ""]) => ({ amount: Number(amount), unit })) : [];
}

function readTimeout(setting: Setting, findings: Findings): number | undefined {
  const amounts = amountsOf(setting.value);
  const bare = amounts.length === 1 && amounts[0]?.unit === "" ? amounts[0].amount : undefined;
  const bareUnit = bare === undefined ? "" : bare >= 1000 ? "milliseconds" : "seconds";
  let total = 0;
  for (const { amount, unit } of amounts)
    total += amount * (TIME_UNITS.find(([names]) => names.test(unit || bareUnit))?.[1] ?? Number.NaN);
  if (!(total >= 1 && total <= DAY_MS)) return undefined;
  const timeoutMs = Math.round(total);
  if (bare !== undefined) {
    const message = `timeout = ${bare} is read as ${bareUnit}: a bare number of 1000 or more is milliseconds, and a smaller one seconds. Write ${timeoutMs / 1000}s to say so.`;
    findings.add("note", "timeout_unit", setting, message);
  }
  return timeoutMs;
}

function readMegabytes({ value }: Setting): number | undefined {
  const [only, extra] = amountsOf(value);
  const megabytes = only && !extra ? only.amount * (MEMORY_UNITS.get(only.unit) ?? 0) : 0;
  return Number.isSafeInteger(megabytes) && megabytes > 0 ? megabytes : undefined;
}

function readCores({ value }: Setting): number | undefined {
  const [only, extra] = amountsOf(value);
  return only && !extra && only.unit === "" && only.amount > 0 ? only.amount : undefined;
}
