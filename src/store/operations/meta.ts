import { all, first, type Operation, run } from "../sql.ts";

/** A named value, set to `initial` if it has none. Its row stays locked until the commit. */
export function* lockMeta(name: string, initial: string): Operation<string> {
  const row = yield* first<{ value: string }>(
    "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = meta.value RETURNING value",
    name,
    initial,
  );
  return (row as { value: string }).value;
}

/** Moves a schedule's cursor forward, never back. */
export function* advanceCursor(name: string, timeMs: number): Operation<void> {
  if (Number(yield* lockMeta(name, "0")) >= timeMs) return;
  yield* setMeta(name, String(timeMs));
}

export type Joining = { ok: true; secret: string } | { ok: false; unknownKeys: string[] };

/**
 * Lets a process sign with `publicKey` only if it can verify what every earlier one signed. Gives the store's
 * secret, from which hook keys and caller ids derive; the first process to join supplies it.
 */
export function* join(publicKey: string, trustedKeys: string[], freshSecret: string): Operation<Joining> {
  const secret = yield* lockMeta("secret", freshSecret);
  const used = yield* all<{ public_key: string }>("SELECT public_key FROM signing_keys");
  const unknownKeys = used.map((row) => row.public_key).filter((key) => !trustedKeys.includes(key));
  if (unknownKeys.length > 0) return { ok: false, unknownKeys };
  yield* run("INSERT INTO signing_keys VALUES (?) ON CONFLICT DO NOTHING", publicKey);
  return { ok: true, secret };
}

export function* ping(): Operation<void> {
  yield* run("SELECT 1 FROM meta LIMIT 1");
}

export function* readMeta(name: string): Operation<string | undefined> {
  return (yield* first<{ value: string }>("SELECT value FROM meta WHERE name = ?", name))?.value;
}

export function* setMeta(name: string, value: string): Operation<void> {
  yield* run(
    "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
    name,
    value,
  );
}
