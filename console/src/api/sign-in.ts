import type { SessionOpened, SignInBegun } from "../../../src/protocol/sign-in.ts";
import { forgetTyped } from "./remembered.ts";
import { request, type Trouble } from "./request.ts";
import { dropCredential, keepCredential, session } from "./session.ts";

const BEGUN_ITEM = "sekisho.sign-in";
/** The server may have four requests to make of the provider. */
const TIMEOUT_MS = 30_000;
const NOT_BEGUN: Trouble = {
  code: "unauthorized",
  title: "This sign-in did not begin in this tab",
  detail: "The provider's answer was not used.",
  next_action: "Sign in again from here.",
};

/** Leaves for the provider, or says why it cannot. */
export async function beginSignIn(): Promise<Trouble | undefined> {
  const reply = await request<SignInBegun>("sign-in", { body: {}, credential: null, timeoutMs: TIMEOUT_MS });
  if (!reply.ok) return reply.trouble;
  sessionStorage.setItem(BEGUN_ITEM, JSON.stringify({ attempt: reply.value.attempt, link: location.hash }));
  location.assign(reply.value.authorization_url);
  return undefined;
}

/** Where the provider has just sent the browser back, opens the session and returns to the link that was opened. */
export async function finishSignIn(): Promise<void> {
  const query = location.search;
  if (!new URLSearchParams(query).has("state")) return;
  const { attempt, link = "" } = JSON.parse(sessionStorage.getItem(BEGUN_ITEM) ?? "{}");
  sessionStorage.removeItem(BEGUN_ITEM);
  history.replaceState(null, "", location.pathname + link);
  dispatchEvent(new HashChangeEvent("hashchange"));
  // Anyone can send such a link, so it must not sign anyone out.
  if (attempt === undefined) return session.set({ ...session.get(), refusal: NOT_BEGUN });
  const options = { body: { attempt, query }, credential: null, timeoutMs: TIMEOUT_MS };
  const reply = await request<SessionOpened>("session", options);
  if (reply.ok) keepCredential(reply.value);
  else dropCredential(reply.trouble);
}

export async function signOut(): Promise<void> {
  forgetTyped();
  const { credential } = session.get();
  if (credential === null || "token" in credential) return dropCredential();
  // The proof goes first, so that this browser is signed out even if the server cannot be told.
  dropCredential();
  const reply = await request("sign-out", { body: {}, credential });
  if (reply.ok || reply.trouble.code === "unauthorized") return;
  const next_action = "This browser is signed out. The server keeps the session until it expires.";
  session.set({ ...session.get(), refusal: { ...reply.trouble, next_action } });
}
