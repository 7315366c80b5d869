/** A failure's message gives the cause and the fix, and never holds a secret. */
export type Resolved<Value = string> = { ok: true; value: Value } | Unresolved;
export type Unresolved = { ok: false; message: string };

export type Environment = Readonly<Record<string, string | undefined>>;

export function unresolved(message: string): Unresolved {
  return { ok: false, message };
}
