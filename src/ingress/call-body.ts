import { parseJsonBody } from "../http/body.ts";
import type { Attempt } from "../problems/render.ts";
import { type Json, JsonText, stringifyJson } from "../protocol/json.ts";
import { roughBytes } from "../system/large-json.ts";
import { heavyJob, INLINE_BYTES } from "../system/pool/heavy-job.ts";
import { fieldOf } from "./routing.ts";

export interface CallBody {
  payload: Json | JsonText;
  /** A small payload itself. For a large one, only the fields that the server reads. */
  outline: Json;
}

/** `routed` names the fields that routing rules test. */
export const readCallBody = heavyJob(
  "ingress/call-body#readCallBody",
  (body: Buffer, routed: string[]): Attempt<CallBody> => {
    const parsed = parseJsonBody(body);
    if (!parsed.ok) return parsed;
    const { value } = parsed;
    if (body.length <= INLINE_BYTES) return { ok: true, value: { payload: value, outline: value } };
    const fields = ["prompt", "system_prompt", ...routed].flatMap((name) => {
      const found = fieldOf(value, name);
      return found === undefined ? [] : [[name, shortened(found)]];
    });
    const payload = new JsonText(stringifyJson(value));
    return { ok: true, value: { payload, outline: Object.fromEntries(fields) } };
  },
  (...[body]) => body.length,
);

/** A field this large equals no rule's value, and is too long for a system prompt. Its type still counts. */
function shortened(value: Json): Json {
  if (roughBytes(value, INLINE_BYTES) <= INLINE_BYTES) return value;
  return typeof value === "string" ? value.slice(0, INLINE_BYTES) : ["too large to compare"];
}
