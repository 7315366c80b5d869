// Who has signed in to the console.
import { all, first, type Operation, run } from "../sql.ts";

/** Longer than a sign-in may take, so that one which has been used is still known when it comes again. */
const KEPT_AFTER_END_MS = 3_600_000;
const LIVE = "SELECT id, issuer, operator, email, group_names FROM sessions WHERE expires_at > now_ms()";

export interface SessionRow {
  /** A digest of the cookie, so that reading the store signs nobody in. */
  id: string;
  issuer: string;
  /** The name under which it began. */
  operator: string;
  email: string;
  /** A JSON list. */
  group_names: string;
}

/** False where `attempt` has already opened a session. */
export function* openSession(session: SessionRow, attempt: string, lifetimeMs: number): Operation<boolean> {
  const { id, issuer, operator, email, group_names } = session;
  yield* run("DELETE FROM sessions WHERE expires_at < now_ms() - ?", KEPT_AFTER_END_MS);
  const sql = `INSERT INTO sessions (id, attempt, issuer, operator, email, group_names, expires_at)
    VALUES (?, ?, ?, ?, ?, ?, now_ms() + ?) ON CONFLICT DO NOTHING RETURNING id`;
  return (yield* first(sql, id, attempt, issuer, operator, email, group_names, lifetimeMs)) !== undefined;
}

export function* readSession(id: string): Operation<SessionRow | undefined> {
  return yield* first<SessionRow>(`${LIVE} AND id = ?`, id);
}

export function* listSessions(): Operation<SessionRow[]> {
  return yield* all<SessionRow>(LIVE);
}

export function* endSession(id: string): Operation<void> {
  yield* run("UPDATE sessions SET expires_at = now_ms() - 1 WHERE id = ? AND expires_at > now_ms()", id);
}
