import { type FieldError, listErrors } from "../problems/problem.ts";
import type { Json } from "../protocol/json.ts";
import type { ModelReply } from "../providers/provider.ts";
import { parseAnswer } from "../providers/structured-output.ts";
import type { JsonSchema } from "../system/json-schema/compile.ts";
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
  const review = (turn: number, reply: ModelReply): string | undefined => {
    // A recorded correction is sent as it was, whatever this release would say of the same answer.
    if (!log.state.corrections.has(turn)) {
      const reading = read(run, reply, schema);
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
export function checkReturned(value: Json, schema: JsonSchema | undefined): Json {
  const errors = schema?.check(value) ?? [];
  if (errors.length === 0) return value;
  throw failRun("invalid_output", `The script's value misses output_schema. ${describe(errors)}`);
}

function read({ services }: Run, reply: ModelReply, schema: JsonSchema): Reading {
  if (reply.stop_reason !== "end_turn") return { ok: false, faults: "It was not a finished answer." };
  const parsed = parseAnswer(reply);
  if (!parsed.ok) return { ok: false, faults: `It is not JSON: ${parsed.message}.` };
  // Escapes can spell a secret that the reply's text did not show.
  const value = services.redactor.json(parsed.value);
  const errors = schema.check(value);
  return errors.length === 0 ? { ok: true, value } : { ok: false, faults: describe(errors) };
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
