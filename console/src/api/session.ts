import { Cell } from "../cell.ts";
import type { Trouble } from "./request.ts";

const TOKEN_ITEM = "sekisho.token";

/** `refusal` says why the last token was dropped, where the server refused it. */
export const session = new Cell<{ token: string | null; refusal?: Trouble }>({
  token: sessionStorage.getItem(TOKEN_ITEM),
});

export function signIn(token: string): void {
  sessionStorage.setItem(TOKEN_ITEM, token);
  session.set({ token });
}

export function signOut(refusal?: Trouble): void {
  sessionStorage.removeItem(TOKEN_ITEM);
  session.set({ token: null, refusal });
}
