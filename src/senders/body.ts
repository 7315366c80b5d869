import type { Json } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { type HookRequest, type Refused, refused } from "./hook.ts";
import { isForm, mediaTypeOf } from "./request.ts";

type Parsed = { kind: "parsed"; payload: Json };
export type Form = { kind: "form"; fields: Map<string, string[]> };

/** Twilio's scheme makes us split and sort a form before it is verified, so that work is bounded. */
const MAX_FORM_FIELDS = 1000;
/** Read as a form, signed JSON would yield fields that a stranger wrote into a string, such as "&amount=9". */
const BEGINS_AS_JSON = /^\s*[{["]/;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/** No sender signs Content-Type, and many set it carelessly, so a body that begins as JSON is read as JSON. */
export function readPayload(request: HookRequest, acceptsForms: boolean): Parsed | Refused {
  const text = textOf(request.body);
  if (typeof text !== "string") return text;
  const type = mediaTypeOf(request);
  if (BEGINS_AS_JSON.test(text) || type === "application/json" || type.endsWith("+json")) {
    return readJson(text, "The body");
  }
  if (!acceptsForms || !isForm(request)) {
    const forms = acceptsForms ? ", or a form with the Content-Type application/x-www-form-urlencoded" : "";
    return refused(
      "unsupported_media_type",
      `This hook cannot read this body with this Content-Type. Send JSON${forms}.`,
    );
  }
  const form = parseForm(text);
  if (form.kind === "refused") return form;
  const [json, ...others] = form.fields.get("payload") ?? [];
  if (json === undefined || others.length > 0 || form.fields.size > 1) {
    return { kind: "parsed", payload: formPayload(form) };
  }
  return readJson(json, 'The form field "payload"');
}

export function readForm(body: Buffer): Form | Refused {
  const text = textOf(body);
  if (typeof text !== "string") return text;
  if (BEGINS_AS_JSON.test(text)) {
    return refused(
      "malformed_body",
      "The body is JSON, but the Content-Type says form. Send application/json.",
    );
  }
  return parseForm(text);
}

export function parseForm(text: string): Form | Refused {
  const pairs = text.split("&", MAX_FORM_FIELDS + 1);
  if (pairs.length > MAX_FORM_FIELDS) {
    return refused("malformed_body", `The form has more than ${MAX_FORM_FIELDS} fields.`);
  }
  const fields = new Map<string, string[]>();
  try {
    for (const pair of pairs.filter(Boolean)) {
      const cut = pair.includes("=") ? pair.indexOf("=") : pair.length;
      const name = decodeField(pair.slice(0, cut));
      const values = fields.get(name) ?? [];
      values.push(decodeField(pair.slice(cut + 1)));
      fields.set(name, values);
    }
  } catch {
    return refused("malformed_body", "The form has a percent escape that is incomplete or is not UTF-8.");
  }
  return { kind: "form", fields };
}

/** A form as an object of strings. A repeated name gives a list. */
export function formPayload({ fields }: Form): Json {
  return Object.fromEntries(
    [...fields].map(([name, values]) => [name, values.length > 1 ? values : values.join("")]),
  );
}

/** Unlike URLSearchParams, this throws on a bad escape, where that would change the text silently. */
function decodeField(encoded: string): string {
  return decodeURIComponent(encoded.replaceAll("+", " "));
}

function readJson(text: string, subject: string): Parsed | Refused {
  const parsed = parseJson(text);
  if (!parsed.ok) return refused("malformed_json", `${subject} is not valid JSON: ${parsed.message}.`);
  return { kind: "parsed", payload: parsed.value };
}

function textOf(body: Buffer): string | Refused {
  try {
    return utf8.decode(body);
  } catch {
    return refused("malformed_body", "The body is not valid UTF-8.");
  }
}
