import { type Json, type JsonObject, memberOf } from "../../protocol/json.ts";
import { SetupError } from "../../system/setup-error.ts";
import { visible } from "../../system/visible.ts";
import { dereferenced } from "../references.ts";
import { entriesIn, listIn, type Written } from "./operation.ts";

/** Where the secret goes. `value` holds its placeholder. */
export interface Credential {
  place: string;
  name: string;
  value: string;
}

/** What an operation's path is added to. It holds no braces, and has no `/` at its end. */
export function baseUrlOf(written: Written, given: string | undefined): string {
  const described = describedUrl(written);
  const url = webUrl(given ?? described);
  if (!url) {
    const cause =
      given === undefined
        ? `The description gives no usable address ("${described}"). Give one with --base-url`
        : "--base-url must be an http or https URL with no user, query or fragment";
    throw new SetupError(visible(`${cause}, such as https://api.example.com/v1. Nothing was written.`));
  }
  // A description that a service serves itself often gives only a path, and leaves the host to be understood.
  if (url.pathname === "/" && /^\/(?!\/)/.test(described)) url.pathname = described;
  return url.origin + url.pathname.replace(/\/+$/, "");
}

function webUrl(text: string): URL | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || /[{}]/.test(url.host)) return undefined;
  return url.username || url.password || url.search || url.hash ? undefined : url;
}

function describedUrl({ document, item, operation }: Written): string {
  if (document.swagger) {
    const schemes = listIn(operation.schemes ?? document.schemes);
    const scheme = schemes.includes("http") && !schemes.includes("https") ? "http" : "https";
    return `${document.host ? `${scheme}://${document.host}` : ""}${document.basePath ?? ""}`;
  }
  const [server] = [operation, item, document].flatMap(({ servers }) => listIn(servers));
  const defaultOf = (name: string): Json | undefined =>
    memberOf(memberOf(memberOf(server, "variables"), name), "default");
  return String(memberOf(server, "url") ?? "").replace(/\{([^{}]*)\}/g, (whole, name) =>
    String(defaultOf(name) ?? whole),
  );
}

export function securitySchemesOf(document: JsonObject): Json[] {
  const schemes = document.securityDefinitions ?? memberOf(document.components, "securitySchemes");
  return entriesIn(schemes).map(([, scheme]) => scheme);
}

export function credentialOf(document: JsonObject, secret: string): Credential {
  const value = `{_secret:${secret}}`;
  const [first, second] = securitySchemesOf(document);
  const only = first && !second ? dereferenced(document, first) : undefined;
  if (memberOf(only, "type") !== "apiKey")
    return { place: "header", name: "Authorization", value: `Bearer ${value}` };
  return { place: String(memberOf(only, "in")), name: String(memberOf(only, "name")), value };
}
