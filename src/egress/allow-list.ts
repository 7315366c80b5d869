import { isIP, isIPv6 } from "node:net";
import { domainToASCII } from "node:url";
import { SetupError } from "../system/setup-error.ts";
import { type Address, parseAddress, withoutBrackets } from "./addresses.ts";

type Entry = { port?: number } & ({ name: string } | { network: Address; prefixBits: number });

/** Whether a non-public `address`, found for `host`, may be dialled on `port`. */
export type AllowList = (host: string, port: number, address: string) => boolean;

const FORMS = '"host", "host:port", "10.0.0.5", "10.0.0.5:9000", "[::1]:9000" or "10.0.0.0/8"';

/** What is wrong with one entry of `[egress] allow_private`, or undefined where it is valid. */
export function allowPrivateProblem(entry: string): string | undefined {
  const parsed = parseEntry(entry);
  return typeof parsed === "string" ? problemText(entry, parsed) : undefined;
}

export function compileAllowList(texts: readonly string[]): AllowList {
  const entries = texts.map((text) => {
    const parsed = parseEntry(text);
    if (typeof parsed === "string") throw new SetupError(problemText(text, parsed));
    return parsed;
  });
  return (host, port, text) => {
    const address = parseAddress(text);
    if (!address) return false;
    return entries.some((entry) => {
      if (entry.port !== undefined && entry.port !== port) return false;
      if ("name" in entry) return entry.name === withoutRootDot(host);
      return entry.network.kind() === address.kind() && address.match(entry.network, entry.prefixBits);
    });
  };
}

function problemText(entry: string, cause: string): string {
  return `The allow_private entry ${JSON.stringify(entry)} ${cause}. Write it as ${FORMS}.`;
}

function parseEntry(text: string): Entry | string {
  if (text.includes("://")) return "is a URL";
  if (text.includes("/")) return parseNetwork(text);
  const colon = isIPv6(withoutBrackets(text)) ? -1 : text.lastIndexOf(":");
  if (colon < 0) return parseHost(text);
  const digits = text.slice(colon + 1);
  const port = Number(digits);
  if (!/^\d{1,5}$/.test(digits) || port < 1 || port > 65_535) return "has no port between 1 and 65535";
  const host = parseHost(text.slice(0, colon));
  return typeof host === "string" ? host : { ...host, port };
}

function parseHost(text: string): Entry | string {
  const network = isIP(withoutBrackets(text)) ? parseAddress(text) : undefined;
  if (network) return { network, prefixBits: bitsOf(network) };
  const name = /[\s?#@\\]/.test(text) ? "" : withoutRootDot(domainToASCII(text));
  if (isIP(name)) return "is an ambiguous spelling of an address";
  return /^[a-z0-9_][a-z0-9_.-]*$/.test(name) ? { name } : "is neither a host name nor an address";
}

function parseNetwork(text: string): Entry | string {
  const slash = text.indexOf("/");
  const [base, digits] = [text.slice(0, slash), text.slice(slash + 1)];
  const network = isIP(base) ? parseAddress(base) : undefined;
  if (!network || !/^\d{1,3}$/.test(digits)) return "is not a network in CIDR form";
  // A prefix on an IPv4-mapped base counts the 96 bits that parsing dropped.
  const prefixBits = Number(digits) - (isIPv6(base) ? 128 - bitsOf(network) : 0);
  if (prefixBits < 0 || prefixBits > bitsOf(network))
    return "has a prefix length that its address cannot have";
  return { network, prefixBits };
}

function bitsOf(address: Address): number {
  return address.kind() === "ipv4" ? 32 : 128;
}

function withoutRootDot(name: string): string {
  return name.endsWith(".") ? name.slice(0, -1) : name;
}
