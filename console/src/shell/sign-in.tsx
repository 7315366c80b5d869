import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { SignInOptions } from "../../../src/protocol/sign-in.ts";
import { request, type Trouble } from "../api/request.ts";
import { keepCredential } from "../api/session.ts";
import { beginSignIn } from "../api/sign-in.ts";
import { useLive } from "../api/use-live.ts";
import { TroubleNote } from "../ui/trouble.tsx";

const UNSENDABLE: Trouble = {
  code: "unauthorized",
  title: "That is not a token",
  detail: "It holds a space, or a character that no token has.",
  next_action: "Copy the token again, without anything around it.",
};

const MISTYPED = {
  title: "That token was not accepted",
  detail:
    "It is not an operator's token on this server. The token that programs call agents with does not work here.",
  next_action: "Check that you copied all of it, and nothing more.",
};

export function SignIn({ refusal }: { refusal?: Trouble }): VNode {
  const [own, setTrouble] = useState<Trouble>();
  const trouble = own ?? refusal;
  const oidc = useLive<SignInOptions>("sign-in", () => 30_000).value?.oidc;
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    document.title = "Sign in · Sekisho";
    field.current?.focus();
  }, []);
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    const token = (field.current?.value ?? "").trim().replace(/^Bearer +/i, "");
    if (/[^!-~]/.test(token)) return setTrouble(UNSENDABLE);
    const reply = await request("me", { credential: { token } });
    if (reply.ok) keepCredential({ token });
    else setTrouble({ ...reply.trouble, ...(reply.trouble.code === "unauthorized" && MISTYPED) });
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <h1 class="brand">
          <img src="icon.svg" alt="" width="32" height="32" />
          Sekisho
        </h1>
        {trouble && <TroubleNote trouble={trouble} />}
        {oidc && <ProviderButton {...oidc} onTrouble={setTrouble} />}
        {/* Password managers file a password under a name. */}
        <input autocomplete="username" value="operator" hidden />
        <label class="field">
          Operator token
          {/* It has no name, so no form submission could put it in a URL. */}
          <input ref={field} type="password" autocomplete="current-password" required />
        </label>
        <button type="submit" class={oidc ? "button" : "button primary"}>
          Sign in
        </button>
        <p class="hint">
          This is your own token, or <code>[api] token</code> in <code>sekisho.toml</code>. A new project
          keeps that in <code>.env</code> as <code>SEKISHO_API_TOKEN</code>. Only this tab remembers it.
        </p>
      </form>
    </main>
  );
}

function ProviderButton(
  props: NonNullable<SignInOptions["oidc"]> & { onTrouble(trouble?: Trouble): void },
): VNode {
  const { issuer, public_url, onTrouble } = props;
  // The provider returns to public_url, and only a tab that began there can finish.
  if (new URL(public_url).origin !== location.origin) {
    return (
      <a class="button primary" href={public_url + location.hash}>
        Continue at {new URL(public_url).host}
      </a>
    );
  }
  return (
    <button type="button" class="button primary" onClick={async () => onTrouble(await beginSignIn())}>
      Continue with {new URL(issuer).host}
    </button>
  );
}
