import { MintError } from "../../credentials/credential.ts";
import { Tokens } from "../../credentials/tokens.ts";
import type { Egress } from "../../egress/egress.ts";
import { loadToolCredentials } from "../../project/load-tool-credentials.ts";
import { loadToolSecrets } from "../../project/load-tool-secrets.ts";
import { type Loading, refuseErrors } from "../../project/site.ts";
import { createGrowingRedactor } from "../../secrets/growing-redactor.ts";
import { systemClock } from "../../system/clock.ts";
import { SetupError } from "../../system/setup-error.ts";
import type { McpServer } from "../../toolclad/mcp-config.ts";
import { secretsIn, withFilledHeaders } from "../../toolclad/tool-secrets.ts";

/** The server with each `{_secret:NAME}` of its headers filled in. What is minted joins the known secrets. */
export async function withCredentials(
  server: McpServer,
  loading: Loading,
  egress: Egress,
): Promise<McpServer> {
  const names = server.transport === "http" ? Object.values(server.headers).flatMap(secretsIn) : [];
  if (names.length === 0) return server;
  const secretOf = await loadToolSecrets(loading, [], new Map());
  const credentials = await loadToolCredentials(loading);
  refuseErrors(loading.findings.all);
  const tokens = new Tokens({ credentials, egress, redactor: createGrowingRedactor([]), clock: systemClock });
  const values = new Map<string, string>();
  for (const name of names) {
    const value = tokens.has(name) ? await mint(tokens, name) : secretOf(name);
    if (!value) {
      throw new SetupError(
        `Its headers need {_secret:${name}}. Set that secret, or add [credentials.${name}].`,
      );
    }
    loading.secrets.known.add(value);
    values.set(name, value);
  }
  return withFilledHeaders(server, (name) => values.get(name));
}

async function mint(tokens: Tokens, name: string): Promise<string> {
  try {
    return (await tokens.borrow(name, {})).token;
  } catch (error) {
    if (!(error instanceof MintError)) throw error;
    throw new SetupError(`The credential ${name} gave no token. ${error.message}`);
  }
}
