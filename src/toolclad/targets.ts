import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { isPublicAddress } from "../egress/addresses.ts";

/** One address or a CIDR range, in its canonical spelling. */
export interface AddressRange {
  kind: "address" | "range";
  text: string;
  bits: number;
  first: bigint;
  last: bigint;
}

export type Target = AddressRange | { kind: "host"; text: string };

/** Reads only spellings that every program reads alike: no octal, short or IPv4-mapped addresses, no zones. */
export function parseTarget(text: string): Target | undefined {
  return parseRange(text) ?? (isHostName(text) ? { kind: "host", text: text.toLowerCase() } : undefined);
}

export function parseRange(text: string): AddressRange | undefined {
  const [written = "", prefix, ...rest] = text.split("/");
  if (rest.length > 0 || !isIP(written) || written.includes("%")) return undefined;
  const address = ipaddr.parse(written);
  if (address.range() === "ipv4Mapped") return undefined;
  const bytes = address.toByteArray();
  const bits = bytes.length * 8;
  const first = bytes.reduce((sum, byte) => (sum << 8n) | BigInt(byte), 0n);
  if (prefix === undefined) return { kind: "address", text: String(address), bits, first, last: first };
  if (!/^(0|[1-9]\d{0,2})$/.test(prefix) || Number(prefix) > bits) return undefined;
  const hostMask = (1n << BigInt(bits - Number(prefix))) - 1n;
  if (first & hostMask) return undefined;
  return { kind: "range", text: `${address}/${prefix}`, bits, first, last: first | hostMask };
}

export function isHostName(text: string): boolean {
  const labels = text.split(".");
  return (
    text.length <= 253 &&
    labels.every((label) => /^(?!xn--)[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/i.test(label)) &&
    // Resolvers read a name that ends in a number as an address.
    !/^(\d+|0x[\da-f]*)$/i.test(labels.at(-1) ?? "")
  );
}

export function overlaps(left: AddressRange, right: AddressRange): boolean {
  return left.bits === right.bits && left.first <= right.last && right.first <= left.last;
}

export function contains(outer: AddressRange, inner: AddressRange): boolean {
  return outer.bits === inner.bits && outer.first <= inner.first && inner.last <= outer.last;
}

const ranges = (list: string): AddressRange[] => list.split(" ").flatMap((text) => parseRange(text) ?? []);
const LINK_LOCAL = ranges("169.254.0.0/16 fe80::/10");
/** Blocks that a wide range can enclose although it starts at a public address. */
const NON_PUBLIC = ranges(
  "10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 172.16.0.0/12 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 2001::/23 2001:db8::/32 2002::/16",
);
const INTERNAL_NAME = /(^|\.)(localhost|localdomain|local|internal|home\.arpa)$|^(metadata|ip6-\w+)$/;

/** Link-local addresses and names for the host's own surroundings, where cloud credentials are served. */
export function isOffLimits(target: Target): boolean {
  if (target.kind === "host") return INTERNAL_NAME.test(target.text);
  return LINK_LOCAL.some((range) => overlaps(range, target));
}

export function isPublic(target: Target): boolean {
  if (target.kind === "host") return target.text.includes(".");
  if (!isPublicAddress(target.text.split("/")[0] ?? "")) return false;
  return target.kind === "address" || !NON_PUBLIC.some((range) => overlaps(range, target));
}
