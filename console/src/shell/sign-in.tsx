import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { request, type Trouble } from "../api/request.ts";
import { signIn } from "../api/session.ts";
import { TroubleNote } from "../ui/trouble.tsx";

const UNSENDABLE: Trouble = {
  code: "unauthorized",
  title: "That is not a token",
  detail: "It holds a character that an HTTP header cannot carry.",
  next_action: "Copy the token again, without anything around it.",
};

export function SignIn({ refusal }: { refusal?: Trouble }): VNode {
  const [trouble, setTrouble] = useState(refusal);
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    document.title = "Sign in · Sekisho";
    field.current?.focus();
  }, []);
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    const token = (field.current?.value ?? "").trim().replace(/^Bearer +/i, "");
    if (/[^ -~]/.test(token)) return setTrouble(UNSENDABLE);
    const reply = await request("agents", { token });
    if (reply.ok) signIn(token);
    else setTrouble(reply.trouble);
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <h1 class="brand">
          <img src="icon.svg" alt="" width="32" height="32" />
          Sekisho
        </h1>
        {trouble && <TroubleNote trouble={trouble} />}
        {/* Password managers file a password under a name. */}
        <input autocomplete="username" value="operator" hidden />
        <label class="field">
          Operator token
          {/* It has no name, so no form submission could put it in a URL. */}
          <input ref={field} type="password" autocomplete="current-password" required />
        </label>
        <button type="submit" class="button primary">
          Sign in
        </button>
        <p class="hint">
          This is <code>[api] token</code> in <code>sekisho.toml</code>. A new project keeps it in{" "}
          <code>.env</code> as <code>SEKISHO_API_TOKEN</code>. Only this tab remembers it.
        </p>
      </form>
    </main>
  );
}
