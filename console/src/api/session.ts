import { Cell } from "../cell.ts";
import type { Trouble } from "./request.ts";

const TOKEN_ITEM = "sekisho.token";
// A proxy may mount several consoles on one origin.
const PROOF_ITEM = `sekisho.proof:${location.pathname}`;

/** A token stays in its tab. A session's proof is shared by all tabs, as its cookie is. */
export type Credential = { token: string } | { proof: string };

interface Session {
  credential: Credential | null;
  /** Why the last one was dropped, or a sign-in failed. */
  refusal?: Trouble;
}

function storedCredential(): Credential | null {
  const [token, proof] = [sessionStorage.getItem(TOKEN_ITEM), localStorage.getItem(PROOF_ITEM)];
  if (token !== null) return { token };
  return proof === null ? null : { proof };
}

export const session = new Cell<Session>({ credential: storedCredential() });

// Another tab has signed in or out.
addEventListener("storage", ({ key }) => {
  if (key === PROOF_ITEM && sessionStorage.getItem(TOKEN_ITEM) === null)
    session.set({ credential: storedCredential() });
});

export function keepCredential(credential: Credential): void {
  if ("token" in credential) sessionStorage.setItem(TOKEN_ITEM, credential.token);
  else localStorage.setItem(PROOF_ITEM, credential.proof);
  session.set({ credential });
}

export function dropCredential(refusal?: Trouble): void {
  const { credential } = session.get();
  sessionStorage.removeItem(TOKEN_ITEM);
  if (credential && "proof" in credential && credential.proof === localStorage.getItem(PROOF_ITEM))
    localStorage.removeItem(PROOF_ITEM);
  session.set({ credential: null, refusal });
}
