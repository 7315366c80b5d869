import { type JsonObject, memberOf } from "../../protocol/json.ts";
import { Unimportable } from "../candidate.ts";
import { allowsObject, hasAlternatives, membersOf } from "../members.ts";
import { plainSchema } from "../plain-schema.ts";
import { type Field, fieldsOf } from "./fields.ts";
import { type Body, FORM } from "./operation.ts";

const JSON_TYPE = /^application\/([\w.-]+\+)?json$/;
/** In order of preference. */
const SENDABLE = [
  /^application\/json$/,
  JSON_TYPE,
  /^(\*|application)\/\*(\+json)?$/,
  /^application\/x-www-form-urlencoded$/,
  /^text\/plain$/,
];

/** A field's place is `member` of a JSON object, `formData`, or the whole `body`. */
export function bodyFields(
  body: Body,
  document: JsonObject,
  notes: string[],
): { mediaType: string; fields: Field[] } {
  const forms = body.forms.map((form) => ({
    ...form,
    mediaType: form.mediaType.replace(/;.*/s, "").trim().toLowerCase(),
  }));
  const [form] = SENDABLE.flatMap((pattern) => forms.filter(({ mediaType }) => pattern.test(mediaType)));
  if (!form) {
    const offered = forms.map(({ mediaType }) => mediaType).join(" or ");
    throw new Unimportable(
      `Its body is ${offered}, and an imported tool sends only JSON, a form or plain text.`,
    );
  }
  const mediaType = form.mediaType.includes("*") ? "application/json" : form.mediaType;
  const schema = plainSchema(form.schema, document);
  const whole = (rules: JsonObject): Field[] => {
    const description = schema.description ?? body.description ?? "The request's body.";
    // Only a list or an object can take the whole body away with it.
    const required = body.required || (rules.type !== "object" && rules.type !== "array");
    return [{ name: "body", place: "body", required, schema: { ...rules, description } }];
  };
  if (mediaType === "text/plain") return { mediaType, fields: whole({ type: "string" }) };
  const members = allowsObject(schema) ? membersOf(schema) : [];
  if (members.length > 0 && hasAlternatives(schema)) {
    notes.push("Its body has several forms. The service alone checks which arguments go together.");
  }
  if (members.length > 0 && schema.additionalProperties) {
    notes.push("Its body may hold members that the description does not name. These cannot be sent.");
  }
  if (mediaType === FORM) {
    if (members.length === 0 && !isClosed(schema)) throw new Unimportable("Its form names no fields.");
    const fields = members.flatMap((member) => {
      const encoding = memberOf(form.encoding, member.name);
      const style = String(memberOf(encoding, "style") ?? "form");
      const explode = Boolean(memberOf(encoding, "explode") ?? style === "form");
      return fieldsOf({ ...member, place: "formData", style, explode }, notes);
    });
    return { mediaType, fields };
  }
  if (members.length === 0 && !isClosed(schema)) return { mediaType, fields: whole(schema) };
  return { mediaType, fields: members.map((member) => ({ ...member, place: "member" })) };
}

const isClosed = ({ additionalProperties, patternProperties }: JsonObject): boolean =>
  additionalProperties === false && !patternProperties;
