import { isAuthentic } from "../journal/receipt.ts";
import type { Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import { type JsonObject, stringifyJson } from "../protocol/json.ts";
import { type Action, type SignedAction, signedActionSchema } from "../protocol/operator-records.ts";
import { parseJson } from "../protocol/parse-json.ts";
import type { ActionRow } from "../store/records.ts";
import { visible } from "../system/visible.ts";

const MAX_SUBJECT_LENGTH = 200;

export interface Intention {
  /** The operator's verified name. */
  by: string;
  /** Such as `retry` or `pause`. */
  action: string;
  /** The run that it concerns. */
  key?: string;
  /** What else it is done to, such as an agent's name. */
  subject?: string;
  /** It is kept for ever, so it holds nothing that a run was given. */
  details?: JsonObject;
}

/**
 * Does an operator's action, as the gate does a call: a signed record of it is stored first, and how it ended
 * after. So nothing is done without a name on it.
 */
export async function asOperator<Result extends Attempt<unknown>>(
  { store, signer }: Storage,
  { by, action, key, subject, details }: Intention,
  act: () => Promise<Result>,
): Promise<Result> {
  const members = {
    action,
    by,
    invocation_id: key ?? null,
    subject: subject ? visible(subject.slice(0, MAX_SUBJECT_LENGTH).toWellFormed()) : null,
    ...(details && { details }),
    at: new Date().toISOString(),
    public_key: signer.publicKey,
  };
  const signed = stringifyJson(members);
  const record: SignedAction = { ...members, signed, signature: signer.sign(signed) };
  const id = await store.recordAction(key ?? null, stringifyJson(record));
  const result = await act();
  // The action stands whether or not this is stored, and its record then shows no outcome.
  await store.finishAction(id, result.ok ? "done" : result.failure.code).catch(() => {});
  return result;
}

/** Undefined where the stored text is too damaged to be a record. */
export function readAction({ record }: ActionRow): SignedAction | undefined {
  const parsed = parseJson(record);
  return parsed.ok && signedActionSchema.safeParse(parsed.value).success
    ? (parsed.value as SignedAction)
    : undefined;
}

export function actionOf({ keyring }: Storage, row: ActionRow): Action {
  const record = readAction(row);
  return { id: row.id, outcome: row.outcome, record: record && isAuthentic(record, keyring) ? record : null };
}
