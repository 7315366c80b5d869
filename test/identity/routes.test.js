// Every route of both listeners, against every kind of credential. The routes come from the server's own document.
import { randomUUID } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { serve } from "../errors/support.js";
import { send } from "../support/http.js";
import { startModel } from "../support/peers.js";
import { API_TOKEN, TOKEN } from "../support/project.js";
import { SENDER_SECRET } from "../support/senders.js";
import { startIssuer } from "./issuer.js";
import { startProvider, verified } from "./provider.js";

const ADMINS = ["admin", "[api] token", "admin's session"];
const APPROVERS = ["approver", "session by group", ...ADMINS];
const VIEWERS = ["viewer", "viewer's session", ...APPROVERS];
const OPERATORS = ["finance only", ...VIEWERS];
const CALLERS = ["auth_header", "named token", "named JWT"];
const EVERYONE = ["nothing", "wrong token", "cookie alone", "proof alone", ...CALLERS, ...OPERATORS];

/** Who gets past each route's guard. A route that is not here fails the test. */
const ADMITS = {
  getHealth: EVERYONE,
  getOpenApi: EVERYONE,
  getSignInOptions: EVERYONE,
  beginSignIn: EVERYONE,
  finishSignIn: EVERYONE,
  getMe: OPERATORS,
  signOut: OPERATORS,
  explainRequest: VIEWERS,
  getCharts: VIEWERS,
  getInbox: VIEWERS,
  getMetrics: VIEWERS,
  getOutbox: VIEWERS,
  getSeries: VIEWERS,
  inspectInvocation: VIEWERS,
  listActions: VIEWERS,
  listAgents: VIEWERS,
  getExposure: VIEWERS,
  listApprovals: VIEWERS,
  listDeliveries: VIEWERS,
  listInboxRuns: VIEWERS,
  listWaitingApprovals: VIEWERS,
  listInvocations: VIEWERS,
  listTopicMessages: VIEWERS,
  listCosts: VIEWERS,
  readSession: VIEWERS,
  readThread: VIEWERS,
  approveCall: APPROVERS,
  denyCall: APPROVERS,
  cancelInvocation: ADMINS,
  dismissAlert: ADMINS,
  dismissInvocation: ADMINS,
  dismissInvocations: ADMINS,
  pauseAgent: ADMINS,
  reconcileInvocation: ADMINS,
  reload: ADMINS,
  resumeAgent: ADMINS,
  retryInvocation: ADMINS,
  retryInvocations: ADMINS,
  invoke: CALLERS,
  getResult: CALLERS,
  followEvents: CALLERS,
  cancel: CALLERS,
  // Only its sender's signature opens a hook.
  postHooksGithub: [],
  receiveSlackClick: [],
};

let routes;
let tokens;
let sessions;
let signIn;

beforeAll(async () => {
  const [model, issuer] = [await startModel([{ text: "Done." }]), await startIssuer()];
  const provider = await startProvider();
  const operator = (role) => ({ token: `token-of-${role}`, email: `${role}@example.com`, roles: [role] });
  const server = await serve({
    env: model.env,
    settings: {
      hooks: [{ path: "/hooks/github", provider: "github", secret: SENDER_SECRET }],
      api: { oidc: { ...provider.settings, roles: { "on-call": ["approver"] } } },
      approvals: {
        slack: {
          channel: "C0123456",
          bot_token: "token-of-the-bot",
          signing_secret: SENDER_SECRET,
          api_url: provider.settings.issuer,
        },
      },
      callers: {
        billing: { token: "token-of-billing", agents: ["clerk"] },
        ci: { jwt: issuer.settings, agents: ["clerk"] },
      },
      operators: Object.fromEntries(
        ["finance", "viewer", "approver", "admin"].map((role) => [role, operator(role)]),
      ),
    },
  });
  tokens = {
    nothing: undefined,
    "wrong token": "no-such-token",
    auth_header: TOKEN,
    "named token": "token-of-billing",
    "named JWT": await issuer.sign(await issuer.addKey("ES256")),
    "finance only": "token-of-finance",
    viewer: "token-of-viewer",
    approver: "token-of-approver",
    admin: "token-of-admin",
    "[api] token": API_TOKEN,
  };
  signIn = async () => {
    const sessionAs = (name, more) => provider.signIn(server, verified(`${name}@example.com`, more));
    const admin = await sessionAs("admin");
    sessions = {
      "viewer's session": await sessionAs("viewer"),
      "session by group": await sessionAs("stranger", { groups: ["on-call"] }),
      "admin's session": admin,
      "cookie alone": { cookie: admin.cookie },
      "proof alone": { ...admin, cookie: undefined },
    };
  };
  await signIn();
  routes = Object.entries((await server.api("/openapi.json")).body.paths).flatMap(([path, item]) =>
    Object.entries(item).map(([method, { operationId, tags }]) => ({
      id: operationId,
      method: method.toUpperCase(),
      isIngress: tags.includes("ingress"),
      url: (tags.includes("ingress") ? server.url : server.apiUrl) + path.replace(/\{\w+\}/g, randomUUID()),
    })),
  );
});

async function statusOf({ method, url }, who) {
  const headers = {
    authorization: tokens[who] && `Bearer ${tokens[who]}`,
    "content-type": "application/json",
    "idempotency-key": randomUUID(),
    ...sessions[who],
  };
  const { status } = await send(url, { method, headers, body: method === "POST" ? {} : undefined });
  return status === 401 || status === 403 ? status : "admitted";
}

test("every route has an entry, and every entry a route", () => {
  expect(routes.map(({ id }) => id).sort()).toEqual(Object.keys(ADMITS).sort());
});

test("each route admits just the credentials that its entry lists", async () => {
  const [found, wanted] = [{}, {}];
  for (const route of routes) {
    for (const who of EVERYONE) {
      const refusal = !route.isIngress && OPERATORS.includes(who) ? 403 : 401;
      wanted[`${route.id}, ${who}`] = ADMITS[route.id]?.includes(who) ? "admitted" : refusal;
      found[`${route.id}, ${who}`] = await statusOf(route, who);
    }
    if (route.id === "signOut") await signIn();
  }
  expect(found).toEqual(wanted);
});
