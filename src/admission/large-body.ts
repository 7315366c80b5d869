// A direct call's body that is too large to be opened on the main thread.
import type { RunInput } from "../gate/run-log.ts";
import type { Origin } from "../journal/events.ts";
import type { Failure } from "../problems/render.ts";
import { canonicalJson, type Json, JsonText, stringifyJson } from "../protocol/json.ts";
import { callerSystemPrompt } from "../run/user-message.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Description } from "../store/records.ts";
import { sha256 } from "../system/hash.ts";
import type { JsonSchema } from "../system/json-schema/compile.ts";
import { closedBytes, opened } from "../system/large-json.ts";
import { heavyJob } from "../system/pool/heavy-job.ts";
import { describeInput } from "./summary.ts";
import { checkInputSchema } from "./validate-input.ts";

/** What makes two requests with one key the same, besides their payloads. */
export interface Envelope {
  target: string;
  identity: string;
  threadKey: string[];
}

export interface ExaminedBody {
  fingerprint: string;
  misfit: Failure | undefined;
  /** Redacted. */
  payload: JsonText;
  description: Description;
  systemPrompt: string | undefined;
}

/** Stores keep this, so a change would turn an old key's retry into a conflict. */
export function fingerprintOf({ target, identity, threadKey }: Envelope, payload: Json): string {
  return sha256(canonicalJson([target, identity, payload, ...threadKey]));
}

export const examineBody = heavyJob(
  "admission/large-body#examineBody",
  async (
    input: RunInput,
    envelope: Envelope,
    inputSchema: JsonSchema | undefined,
    redactor: Redactor,
  ): Promise<ExaminedBody> => {
    const given = opened(input.payload);
    const payload = redactor.json(given);
    return {
      fingerprint: fingerprintOf(envelope, given),
      misfit: checkInputSchema({ inputSchema }, given),
      payload: new JsonText(stringifyJson(payload)),
      description: describeInput("direct", { payload }),
      systemPrompt: await callerSystemPrompt("direct", { payload }),
    };
  },
  (...[{ payload }]) => closedBytes(payload),
);

/** For a stored input that starts another run, since secrets may have been added. */
export const redactAgain = heavyJob(
  "admission/large-body#redactAgain",
  (origin: Origin, { payload, ...rest }: RunInput, redactor: Redactor) => {
    const redacted = redactor.json({ ...rest, payload: opened(payload) } as Json) as unknown as RunInput;
    return {
      payload: new JsonText(stringifyJson(redacted.payload)),
      description: describeInput(origin, redacted),
    };
  },
  (...[, { payload }]) => closedBytes(payload),
);

export const redactBody = heavyJob(
  "admission/large-body#redactBody",
  (payload: Json | JsonText, redactor: Redactor) =>
    new JsonText(stringifyJson(redactor.json(opened(payload)))),
  (...[payload]) => closedBytes(payload),
);
