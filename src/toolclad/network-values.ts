import { withoutBrackets } from "../egress/addresses.ts";
import { type ArgumentSpec, type ArgumentType, Refusal } from "./argument-types.ts";
import { scopeAllows, scopeExcludes } from "./scope.ts";
import { isOffLimits, isPublic, parseRange, parseTarget, type Target } from "./targets.ts";

export const NETWORK_TYPES: readonly ArgumentType[] = ["url", "scope_target", "ip_address", "cidr"];

const NOT_A_TARGET = new Refusal(
  "invalid_format",
  "must be a plain IP address, a CIDR range or an ASCII host name, with no wildcard or punycode",
);

/** The canonical spelling of a network value, which is what policy checks and the tool receives. */
export function normaliseNetworkValue(spec: ArgumentSpec, text: string): string | Refusal {
  if (spec.type === "url") return normaliseUrl(spec, text);
  const target = parseTarget(text);
  if (spec.type === "ip_address" && target?.kind !== "address") {
    return new Refusal("invalid_format", "must be an IPv4 or IPv6 address");
  }
  if (spec.type === "cidr" && target?.kind !== "range") {
    return new Refusal("invalid_format", "must be a CIDR range that starts at its first address");
  }
  return target?.text ?? NOT_A_TARGET;
}

function normaliseUrl({ schemes }: ArgumentSpec, text: string): string | Refusal {
  const url = /[\s\\]/.test(text) ? null : URL.parse(text);
  if (!url || !schemes.includes(url.protocol.slice(0, -1))) {
    return new Refusal("invalid_format", `must be an absolute ${schemes.join(" or ")} URL with no spaces`);
  }
  if (url.username || url.password) return new Refusal("invalid_format", "must not hold a user or password");
  return url.href === `${text}/` ? text : url.href;
}

/** The place that a normalised value names. */
export function targetOf(spec: ArgumentSpec, text: string): Target | undefined {
  return parseTarget(spec.type === "url" ? withoutBrackets(URL.parse(text)?.hostname ?? "") : text);
}

export function namesTarget(spec: ArgumentSpec): boolean {
  return spec.scope !== undefined || spec.blockInternal || NETWORK_TYPES.includes(spec.type);
}

export function checkDestination(spec: ArgumentSpec, text: string): Refusal | undefined {
  const target = targetOf(spec, text);
  if (!target) return NOT_A_TARGET;
  if (isOffLimits(target)) {
    return new Refusal("internal_target", "must not name a link-local address or an internal host");
  }
  if (spec.blockInternal && !isPublic(target))
    return new Refusal("internal_target", "must name a public host");
  if (spec.scope && !scopeAllows(spec.scope, target)) {
    return new Refusal("out_of_scope", "is outside the scope that the operator set in scope/scope.toml");
  }
  return undefined;
}

/** Whether an accepted host name may stand for this address. */
export function mayResolveTo(spec: ArgumentSpec, address: string): boolean {
  const target = parseRange(address);
  if (!target || isOffLimits(target) || (spec.blockInternal && !isPublic(target))) return false;
  return !(spec.scope && scopeExcludes(spec.scope, target));
}
