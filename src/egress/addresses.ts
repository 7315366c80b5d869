import ipaddr from "ipaddr.js";

export type Address = ipaddr.IPv4 | ipaddr.IPv6;

const GLOBAL_UNICAST = ipaddr.IPv6.parseCIDR("2000::/3");
const NAT64 = ipaddr.IPv6.parseCIDR("64:ff9b::/96");
const SIX_TO_FOUR = ipaddr.IPv6.parseCIDR("2002::/16");
/** Azure's host services answer here, although the registries call the address public. */
const AZURE_HOST = "168.63.129.16";

/** Reads every spelling of an address. An IPv4-mapped one becomes the IPv4 address that a socket would reach. */
export function parseAddress(text: string): Address | undefined {
  const bare = withoutBrackets(text);
  return ipaddr.isValid(bare) ? ipaddr.process(bare) : undefined;
}

export function withoutBrackets(host: string): string {
  return host.startsWith("[") && host.endsWith("]") ? host.slice(1, -1) : host;
}

/** Whether a request to `url` would leave this host unencrypted. */
export function isSentInClear({ protocol, hostname }: URL): boolean {
  return protocol !== "https:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

/** Whether the address is on the public internet. Text that is no address is not. */
export function isPublicAddress(text: string): boolean {
  const address = parseAddress(text);
  return address !== undefined && isPublic(address);
}

function isPublic(address: Address): boolean {
  if (address instanceof ipaddr.IPv4) return address.range() === "unicast" && String(address) !== AZURE_HOST;
  // A gateway forwards these two forms to the IPv4 address inside them.
  if (address.match(NAT64)) return isPublic(new ipaddr.IPv4(address.toByteArray().slice(12)));
  if (address.match(SIX_TO_FOUR)) return isPublic(new ipaddr.IPv4(address.toByteArray().slice(2, 6)));
  return address.match(GLOBAL_UNICAST) && address.range() === "unicast";
}
