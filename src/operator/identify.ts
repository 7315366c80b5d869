import type { FastifyRequest } from "fastify";
import { bearerOf, tokenHolders, unauthorized } from "../http/bearer.ts";
import type { Host } from "../lifecycle/host.ts";
import type { Failure } from "../problems/render.ts";
import { perProject } from "../project/per-project.ts";
import type { Operator } from "../protocol/roles.ts";
import { PROOF_HEADER } from "../protocol/sign-in.ts";
import { endRevokedSessions, identifySession } from "./sign-in/sessions.ts";

export type Identify = (request: FastifyRequest) => Promise<Operator | Failure>;

const CLOSED = unauthorized(
  "This route is closed, because the settings have no [api] token and no operator. Add one, and run sekisho reload.",
);
const UNKNOWN = unauthorized(
  "The bearer token is not the [api] token, nor an operator's. A credential of the ingress opens nothing here.",
);

/** Says which operator sent a request, by its session or its token. */
export function createIdentifier(host: Host): Identify {
  const holdersIn = perProject(({ credentials }) =>
    tokenHolders(credentials.operators.map(({ tokens, operator }) => [tokens, operator])),
  );
  host.deployments.on("deployed", () => void endRevokedSessions(host));
  return async ({ headers }) => {
    if (PROOF_HEADER in headers) return identifySession(host, headers);
    const { project } = host;
    if (project.credentials.operators.length === 0 && !project.credentials.oidc) return CLOSED;
    const offered = bearerOf(headers.authorization);
    return typeof offered === "string" ? (holdersIn(project)(offered) ?? UNKNOWN) : offered;
  };
}
