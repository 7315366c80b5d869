// The console carries the provider's answer here itself, with a secret that only the tab which began has. So no
// other site can finish a sign-in in someone's browser, not even one that can set cookies for this host.
import { z } from "zod";
import type { Host } from "../../lifecycle/host.ts";
import type { Failure } from "../../problems/render.ts";
import type { OidcSettings } from "../../project/identity-settings.ts";
import {
  type SignInOptions,
  sessionOpenedSchema,
  signedOutSchema,
  signInBegunSchema,
  signInOptionsSchema,
  signInReturnSchema,
} from "../../protocol/sign-in.ts";
import { validate } from "../../system/validate.ts";
import { type Asked, gives, type Route, type RouteResult } from "../route.ts";
import type { Provider } from "./provider.ts";
import { endSession, foreignOrigin, openSession } from "./sessions.ts";

const EXAMPLE_RETURN = { attempt: "1769850000000.hT3kq0", query: "?code=SplxlOBeZQ&state=af0ifjsldkj" };
const NOT_SET_UP: Failure = {
  code: "not_found",
  detail: "The settings have no [api.oidc], so only an operator's token signs in.",
};

const providers = new WeakMap<OidcSettings, Provider>();

async function providerOf(host: Host, oidc: OidcSettings): Promise<Provider> {
  const { Provider } = await import("./provider.ts");
  const provider = providers.get(oidc) ?? new Provider(host, oidc);
  providers.set(oidc, provider);
  return provider;
}

function withProvider(
  act: (provider: Provider, oidc: OidcSettings, asked: Asked<unknown>) => Promise<RouteResult>,
): Route["answer"] {
  return async (asked) => {
    const { oidc } = asked.host.project.credentials;
    if (!oidc) return { ok: false, failure: NOT_SET_UP };
    const failure = foreignOrigin(oidc, asked.headers);
    return failure ? { ok: false, failure } : act(await providerOf(asked.host, oidc), oidc, asked);
  };
}

export const SIGN_IN_ROUTES: Route[] = [
  {
    id: "getSignInOptions",
    method: "GET",
    path: "/api/v1/sign-in",
    summary: "Tell whether people sign in through a provider",
    security: "none",
    successes: gives(signInOptionsSchema, "The provider, if there is one."),
    problems: [],
    answer({ host }): RouteResult {
      const { oidc } = host.project.credentials;
      const value: SignInOptions = {
        oidc: oidc ? { issuer: oidc.issuer, public_url: oidc.public_url } : null,
      };
      return { ok: true, value };
    },
  },
  {
    id: "beginSignIn",
    method: "POST",
    path: "/api/v1/sign-in",
    summary: "Begin to sign in through the provider",
    description: "It stores nothing. The provider sends the browser back to public_url.",
    security: "none",
    successes: gives(signInBegunSchema, "A sign-in that can be finished once, within 15 minutes."),
    problems: ["not_found", "unauthorized", "unavailable"],
    answer: withProvider((provider) => provider.begin()),
  },
  {
    id: "finishSignIn",
    method: "POST",
    path: "/api/v1/session",
    summary: "Turn the provider's answer into a session",
    security: "none",
    body: { schema: signInReturnSchema, example: EXAMPLE_RETURN },
    successes: [
      {
        status: 200,
        description: "The session's cookie and proof.",
        schema: sessionOpenedSchema,
        headers: z.object({ "Set-Cookie": z.unknown().describe("The session's HttpOnly cookie.") }),
      },
    ],
    problems: ["not_found", "unauthorized", "forbidden", "unavailable"],
    answer: withProvider(async (provider, oidc, { host, body }) => {
      const returned = validate(body, signInReturnSchema, EXAMPLE_RETURN);
      if (!returned.ok) return returned;
      const person = await provider.finish(returned.value);
      if (!person.ok) return person;
      const opened = await openSession(host, oidc, person.value, returned.value.attempt);
      if (!opened.ok) return opened;
      const { proof, setCookie } = opened.value;
      return { ok: true, value: { proof }, headers: { "set-cookie": setCookie } };
    }),
  },
  {
    id: "signOut",
    method: "POST",
    path: "/api/v1/sign-out",
    summary: "End this session on every node",
    security: "operator",
    role: "any",
    successes: gives(signedOutSchema, "The request's session, if it had one, is over."),
    problems: [],
    async answer({ host, headers }): Promise<RouteResult> {
      const setCookie = await endSession(host, headers);
      if (setCookie === undefined) return { ok: true, value: { ended: false } };
      return { ok: true, value: { ended: true }, headers: { "set-cookie": setCookie } };
    },
  },
];
