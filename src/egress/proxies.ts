import { BlockList, isIP } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { domainToASCII } from "node:url";
import { withoutBrackets } from "./addresses.ts";
import { EgressError } from "./failure.ts";

export interface ProxyServer {
  /** The variable that named it, for messages. */
  variable: string;
  url: URL;
  /** What the proxy itself is sent. */
  headers: Record<string, string>;
}

export interface Proxies {
  /** Undefined where the call goes direct. Throws where the variable is unusable: going direct would be a guess. */
  proxyFor(target: URL): ProxyServer | undefined;
  /** Full sentences, which quote no value. */
  problems: string[];
  /** The passwords, for redaction. */
  secrets: string[];
}

type Environment = Readonly<Record<string, string | undefined>>;

/** Reads `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. As in curl, a lower-case name wins. */
export function readProxies(env: Environment): Proxies {
  const byScheme = new Map(["http", "https"].map((scheme) => [`${scheme}:`, readProxy(env, scheme)]));
  const exemptions = (variableIn(env, "no_proxy")?.value.split(/[\s,]+/) ?? []).map(compileExemption);
  const found = [...byScheme.values()];
  return {
    proxyFor(target) {
      const proxy = byScheme.get(target.protocol);
      const host = withoutBrackets(target.hostname).replace(/\.$/, "");
      if (!proxy || exemptions.some((exempts) => exempts(host, portOf(target)))) return undefined;
      if (typeof proxy === "string") throw new EgressError({ kind: "refused", detail: proxy });
      return proxy;
    },
    problems: found.filter((each) => typeof each === "string"),
    secrets: found.flatMap((each) => (typeof each === "object" && percentDecode(each.url.password)) || []),
  };
}

export function portOf(url: URL): number {
  return Number(url.port || (url.protocol === "https:" ? 443 : 80));
}

function variableIn(env: Environment, name: string): { variable: string; value: string } | undefined {
  return [name, name.toUpperCase()]
    .map((variable) => ({ variable, value: env[variable]?.trim() ?? "" }))
    .find(({ value }) => value !== "");
}

function readProxy(env: Environment, scheme: string): ProxyServer | string | undefined {
  const found = variableIn(env, `${scheme}_proxy`);
  if (!found) return undefined;
  const { variable, value } = found;
  const url = URL.parse(value.includes("://") ? value : `http://${value}`);
  // An unescaped / ? or # in a password would make a host of the user name.
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname + url.search + url.hash !== "/") {
    return `${variable} must be an http or https URL with no path, such as http://proxy.example.com:3128. Percent-encode any password in it. SOCKS is not supported.`;
  }
  if (!url.username && !url.password) return { variable, url, headers: {} };
  const pair = Buffer.from(`${percentDecode(url.username)}:${percentDecode(url.password)}`);
  return { variable, url, headers: { "proxy-authorization": `Basic ${pair.toString("base64")}` } };
}

/** One entry of `NO_PROXY`. Other programs share that variable, so an entry of theirs just matches nothing. */
function compileExemption(entry: string): (host: string, port: number) => boolean {
  if (entry === "*") return () => true;
  const [, written = entry, digits] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  const matches = matcherOf(withoutBrackets(written));
  return (host, port) => (digits === undefined || Number(digits) === port) && matches(host);
}

function matcherOf(written: string): (host: string) => boolean {
  const [, base = written, bits] = /^(.*)\/(\d{1,3})$/.exec(written) ?? [];
  if (!isIP(base)) {
    const domain = domainToASCII(written.replace(/^\*?\.|\.$/g, ""));
    return (host) => domain !== "" && (host === domain || host.endsWith(`.${domain}`));
  }
  const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 4 ? "ipv4" : "ipv6");
  const allBits = isIP(base) === 4 ? 32 : 128;
  const network = new BlockList();
  network.addSubnet(base, Math.min(Number(bits ?? allBits), allBits), familyOf(base));
  return (host) => isIP(host) !== 0 && network.check(host, familyOf(host));
}
