import { MintError } from "../credentials/credential.ts";
import type { TokenLoan } from "../credentials/tokens.ts";
import { secretsOf, withSecrets } from "../toolclad/tool-secrets.ts";
import { type Call, neverBegan, untilAborted } from "./call.ts";
import { hadNoEffect } from "./effects.ts";
import { type Failure, failed, type Report } from "./report.ts";

/**
 * Makes a call with the secrets that it needs, minting those that are credentials. After a 401 the tokens are
 * replaced, and the call is made once more if it is known to have done nothing.
 */
export async function withTokens(call: Call, act: () => Promise<Report>): Promise<Report> {
  const { host, order } = call;
  const names = secretsOf(order.tool, host.mcpServers);
  if (names.length === 0) return act();
  const minted = names.filter((name) => host.tokens.has(name));
  const unset = names.find((name) => !minted.includes(name) && !host.secrets(name));
  if (unset)
    return failed("not_sent", "tool_misconfigured", `The secret ${unset} that this tool needs is not set.`);

  const loans = new Map<string, TokenLoan>();
  const secrets = (name: string): string | undefined => loans.get(name)?.token ?? host.secrets(name);
  const borrowed: Promise<TokenLoan | undefined>[] = [];
  try {
    for (let attempt = 1; ; attempt++) {
      for (const name of minted) {
        const borrowing = host.tokens.borrow(name, order.facts);
        borrowed.push(borrowing.catch(() => undefined));
        const loan = await untilAborted(call, borrowing).catch((error: unknown) => noToken(name, error));
        if (!loan || "problem" in loan) return loan ?? neverBegan(call);
        loans.set(name, loan);
      }
      // Backends read secrets from their host, so this call gets a host that knows its tokens too.
      call.host = { ...host, secrets, mcpServers: withSecrets(order.tool, host.mcpServers, secrets) };
      const report = await act();
      if (minted.length === 0 || !("problem" in report) || report.problem.status !== 401) return report;
      if (attempt > 1) return report;
      for (const loan of loans.values()) loan.reject();
      if (!hadNoEffect(report, order.tool.effect)) return report;
    }
  } finally {
    // A call that gave up may leave a token still on its way.
    for (const borrowing of borrowed) void borrowing.then((loan) => loan?.release());
  }
}

/** Whatever went wrong, the tool was not reached. */
function noToken(name: string, error: unknown): Failure {
  const { code, message, retryAfterSeconds } =
    error instanceof MintError
      ? error
      : new MintError("tool_misconfigured", "The server failed to ask for one.");
  const detail = `The tool was not called, because the credential ${name} gave no token. ${message}`;
  return failed("not_sent", code, detail, { retryAfterSeconds });
}
