import { parse, stringify } from "node:querystring";
import { sha256 } from "../../system/hash.ts";
import { type Form, formPayload, parseForm, readForm } from "../body.ts";
import { type HookRequest, type Refused, refused } from "../hook.ts";
import type { Provider, Verified } from "../provider.ts";
import { headerOf, isForm } from "../request.ts";
import type { SignatureSettings } from "../settings.ts";
import { entriesOf, missingHeader, type Scheme, verifySignature } from "../verify.ts";

const HEADER = "X-Twilio-Signature";
const SETTINGS_HEADER = "X-Twilio-Webhooks-Signature-Settings";
const ALGORITHMS = new Map([
  ["HMAC_SHA1", "sha1"],
  ["HMAC_SHA256", "sha256"],
]);

export function twilio(keys: string[], { public_url = "" }: SignatureSettings): Provider {
  const publicUrl = new URL(public_url);
  return {
    methods: ["POST", "GET"],
    verify(request) {
      if (!headerOf(request, HEADER)) return missingHeader(HEADER);
      const [named = "HMAC_SHA1"] = entriesOf(headerOf(request, SETTINGS_HEADER) ?? "", "algorithm=", ",");
      const algorithm = ALGORITHMS.get(named.toUpperCase());
      if (!algorithm) {
        return refused(
          "invalid_signature",
          `The ${SETTINGS_HEADER} header names neither HMAC_SHA1 nor HMAC_SHA256.`,
        );
      }
      return verifyRequest(request, { keys, header: HEADER, algorithm, encoding: "base64" }, publicUrl);
    },
    identify: (request) => ({ basis: "unsigned_id", id: headerOf(request, "i-twilio-idempotency-token") }),
    // Twilio would text any plain reply to the person who wrote. Empty TwiML does nothing.
    acknowledge: () => ({ status: 200, headers: { "content-type": "text/xml" }, body: "<Response/>" }),
  };
}

function verifyRequest(request: HookRequest, scheme: Scheme, publicUrl: URL): Verified | Refused {
  const [path = ""] = request.url.split("?", 1);
  const search = request.url.slice(path.length);
  const urls = urlSpellings(publicUrl, path, search);
  // Checked whatever the Content-Type, or a URL signed for JSON would also pass with an empty form.
  const bodyHash = new URLSearchParams(search).get("bodySHA256");
  if (bodyHash !== null) {
    if (bodyHash === sha256(request.body)) return verifyAny(request, scheme, urls, "");
    return refused("invalid_signature", "The body does not match the bodySHA256 parameter of the URL.");
  }
  const isGet = request.method === "GET";
  if (!isGet && !isForm(request)) {
    return refused(
      "invalid_signature",
      "A body that is not a form needs the bodySHA256 parameter in the URL.",
    );
  }
  const form = isGet ? parseForm(search.slice(1)) : readForm(request.body);
  if (form.kind === "refused") return form;
  const verified = verifyAny(request, scheme, urls, isGet ? "" : signedFields(form));
  return verified.kind === "refused" ? verified : { ...verified, payload: formPayload(form) };
}

function verifyAny(
  request: HookRequest,
  scheme: Scheme,
  urls: Set<string>,
  fields: string,
): Verified | Refused {
  for (const url of urls) {
    const verified = verifySignature(request, scheme, [url, fields]);
    if (verified.kind === "verified") return verified;
  }
  return refused(
    "invalid_signature",
    `The ${HEADER} header does not match the request. Check the secret, and that public_url is the URL entered at Twilio.`,
  );
}

/** Twilio signs the URL with or without its port, and sometimes with the query encoded afresh. A last slash is as sent. */
function urlSpellings(
  { protocol, hostname, port, pathname }: URL,
  path: string,
  search: string,
): Set<string> {
  const ports = ["", `:${port || (protocol === "https:" ? 443 : 80)}`];
  const searches = search ? [search, `?${stringify(parse(search.slice(1)))}`] : [""];
  const publicPath = pathname === "/" ? path : pathname;
  const bases = [publicPath, publicPath.replace(/\/?$/, path.endsWith("/") ? "/" : "")].flatMap((spelling) =>
    ports.map((at) => `${protocol}//${hostname}${at}${spelling}`),
  );
  return new Set(searches.flatMap((query) => bases.map((base) => base + query)));
}

export function signedFields({ fields }: Form): string {
  return [...fields.keys()]
    .sort()
    .flatMap((name) => [...new Set(fields.get(name))].sort().map((value) => name + value))
    .join("");
}
