import { type FieldError, listErrors } from "../problems/problem.ts";
import { type Json, JsonText } from "../protocol/json.ts";
import type { ModelReply } from "../providers/provider.ts";
import { jsonTextOf } from "../providers/structured-output.ts";
import type { JsonSchema } from "../system/json-schema/compile.ts";
import { closedIfLarge, openInSteps } from "../system/large-json.ts";
import { checkAnswer, checkValue } from "./check-answer.ts";
import type { Run } from "./context.ts";
import { converse, type Opening } from "./converse.ts";
import { failRun } from "./ending.ts";

const MOST_TRIES = 3;

/** `faults` are sentences for the model. They can quote the names in its answer, but no value. */
type Reading = { ok: true; value: Json } | { ok: false; faults: string };

/** Gets an answer that fits the schema. One that misses it goes back to the model, and no tool runs after that. */
export async function typedAnswer(run: Run, open: () => Promise<Opening>, schema: JsonSchema): Promise<Json> {
  const { log } = run;
  let value: Json = null;
  let tries = 0;
  const review = async (turn: number, reply: ModelReply): Promise<string | undefined> => {
    // A recorded correction is sent as it was, whatever this release would say of the same answer.
    if (!log.state.corrections.has(turn)) {
      const reading = await read(run, reply, schema);
      if (reading.ok) {
        value = reading.value;
        return undefined;
      }
      log.record({ type: "answer_rejected", turn, correction: correctionOf(reading.faults) });
    }
    if (++tries < MOST_TRIES) return log.state.corrections.get(turn);
    // The answer never passed the gate, so the caller is told nothing of what it held.
    throw failRun("invalid_output", `The model's answer missed output_schema ${tries} times.`);
  };
  await converse(run, async () => ({ ...(await open()), outputSchema: schema.json }), review);
  return value;
}

/** A script would only return the same again. */
export async function checkReturned(value: Json, schema: JsonSchema | undefined): Promise<Json> {
  const errors = schema ? await checkValue(closedIfLarge(value), schema) : [];
  if (errors.length === 0) return value;
  throw failRun("invalid_output", `The script's value misses output_schema. ${describe(errors)}`);
}

async function read({ services }: Run, reply: ModelReply, schema: JsonSchema): Promise<Reading> {
  if (reply.stop_reason !== "end_turn") return { ok: false, faults: "It was not a finished answer." };
  const checked = await checkAnswer(jsonTextOf(reply), schema, services.redactor);
  if (checked.kind === "not_json") return { ok: false, faults: `It is not JSON: ${checked.message}.` };
  if (checked.kind === "misses") return { ok: false, faults: describe(checked.errors) };
  const { value } = checked;
  return { ok: true, value: value instanceof JsonText ? ((await openInSteps(value)) as Json) : value };
}

function describe(all: FieldError[]): string {
  const { errors = [], errors_omitted } = listErrors(all);
  const sentences = errors.map(({ field, message }) =>
    message.startsWith(field) ? message : `${JSON.stringify(field)}: ${message}`,
  );
  return [...sentences, ...(errors_omitted ? [`There are ${errors_omitted} more.`] : [])].join(" ");
}

function correctionOf(faults: string): string {
  return `Your answer does not fit the output schema. ${faults}\nCall no tool. Answer again, with the JSON alone.`;
}
