import type { Bytes, Provider } from "../provider.ts";
import { headerBytes, headerOf } from "../request.ts";
import { type SignatureSettings, signsId } from "../settings.ts";
import { missingHeader, timestampHeader, verifySignature, verifyTimedSignature } from "../verify.ts";

export function custom(keys: string[], settings: SignatureSettings): Provider {
  const { timestamp_header, id_header, tolerance } = settings;
  const scheme = {
    keys,
    header: settings.signature_header ?? "X-Signature",
    prefix: settings.signature_prefix,
    encoding: settings.signature_encoding,
    algorithm: settings.signature_algorithm,
  };
  const idBasis = signsId(settings) ? "id" : "unsigned_id";
  return {
    methods: ["POST", "PUT"],
    sendsForms: true,
    verify(request) {
      const id = id_header && headerOf(request, id_header);
      if (id_header && !id && idBasis === "id") return missingHeader(id_header);
      const signedAt = (timestamp: string): Bytes[] =>
        signedContentOf(settings, { id: id ?? "", timestamp, body: request.body });
      if (!timestamp_header) return verifySignature(request, scheme, signedAt(""));
      return verifyTimedSignature(
        request,
        scheme,
        timestampHeader(request, timestamp_header, tolerance),
        signedAt,
      );
    },
    identify: (request) =>
      id_header ? { basis: idBasis, id: headerOf(request, id_header) } : { basis: "bytes" },
  };
}

export function signedContentOf(
  { signed_content, timestamp_header }: SignatureSettings,
  { id, timestamp, body }: { id: string; timestamp: string; body: Bytes },
): Bytes[] {
  const template = signed_content ?? (timestamp_header ? "{timestamp}.{body}" : "{body}");
  const values = new Map<string, Bytes>([
    ["{id}", headerBytes(id)],
    ["{timestamp}", timestamp],
    ["{body}", body],
  ]);
  return template.split(/(\{\w+\})/).map((piece) => values.get(piece) ?? piece);
}
