import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { deliver, eventIn, hook, settledRun } from "../support/hooks.js";
import { CLIENT, startGitHub, startOAuthServer } from "../support/issuers.js";
import { answerAsMcp, mcpTool } from "../support/mcp-over-http.js";
import { latch, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

let oauth;
let github;
let api;
let model;
let project;
let env;
let server;
/** What the API really did, and the tokens that it no longer takes. */
const applied = [];
const revoked = new Set();
let refusal;

const revokeAll = () => oauth.issued.map((token) => revoked.add(token));
const resultOf = async (tool) => JSON.parse((await server.call({ prompt: `use:${tool}` })).body.response);

beforeAll(async () => {
  [oauth, github] = await Promise.all([startOAuthServer(), startGitHub()]);
  const mcp = answerAsMcp();
  api = await startService((request) => {
    const token = request.headers.authorization?.replace("Bearer ", "");
    const echo = { token, encoded: encodeURIComponent(token), wrapped: btoa(`x:${token}`) };
    const isValid = [...oauth.issued, ...github.issued].includes(token) && !revoked.has(token);
    if (refusal || !isValid) return { status: 401, body: { ...echo, ...refusal } };
    if (request.url !== "/mcp" || request.body.includes("tools/call")) applied.push({ ...request, token });
    return request.url === "/mcp" ? mcp(request) : { body: echo };
  });
  model = await startModel((conversation) => {
    if (conversation.turn > 0) return { text: conversation.calls[0].result };
    const name = /use:(\w+)/.exec(conversation.user)?.[1];
    if (name) return { calls: [{ name }] };
    return { calls: [{ name: "review", input: { of: eventIn(conversation).installation.id } }] };
  });
  const tool = (name, credential, args) => {
    const files = httpTool(name, `${api.url}/${name}`, args);
    files[`tools/${name}.clad.toml`].http.headers.Authorization = `Bearer {_secret:${credential}}`;
    return files;
  };
  const facts = { installation: { json_path: "$.installation.id", type: "integer" } };
  project = await createProject({
    settings: {
      http: { concurrency: 50 },
      hooks: [hook("pulls", "github", { facts })],
      credentials: {
        crm: {
          type: "oauth2",
          token_url: `${oauth.url}/token`,
          client_id: CLIENT.client_id,
          client_secret: "env://CRM_SECRET",
          scopes: ["orders.read", "orders.write"],
        },
        github: {
          type: "github_app",
          app_id: 123,
          private_key: "env://APP_KEY",
          installation: { fact: "installation" },
          api_url: `${github.url}/api/v3`,
        },
      },
    },
    files: {
      "policies/main.cedar": PERMIT_ALL,
      "mcp-config.toml": {
        servers: { far: { url: `${api.url}/mcp`, headers: { Authorization: "Bearer {_secret:crm}" } } },
      },
      ...tool("order", "crm"),
      ...tool("review", "github", { of: "integer" }),
      ...tool("star", "github"),
      ...mcpTool("ask", "far"),
    },
  });
  env = { ...model.env, CRM_SECRET: `${CLIENT.secret}\n`, APP_KEY: github.pem.replaceAll("\n", "\\n") };
  server = await up(project, { env });
});

test("50 runs at once mint one token", async () => {
  const allAsked = latch();
  oauth.before = () => allAsked.opened;
  const results = Promise.all(Array.from({ length: 50 }, () => resultOf("order")));
  await until(() => model.requests.length === 50);
  allAsked.open();
  expect(new Set((await results).map(({ results }) => results.token))).toEqual(new Set(["[REDACTED]"]));
  expect(oauth.requests).toHaveLength(1);
  expect(applied.splice(0).map(({ token }) => token)).toEqual(Array(50).fill(oauth.issued[0]));
});

test("two installations never share a token, and a run without the fact gets none", async () => {
  const ids = [1, 2, 2, 1, 1, 2];
  await Promise.all(
    ids.map(async (id, serial) => {
      const { body } = await deliver(server, "pulls", "github", { serial, installation: { id } });
      await settledRun(server, body.invocation_id);
    }),
  );
  expect(await resultOf("star")).toMatchObject({ code: "tool_misconfigured", effects: "none" });
  const pairs = applied
    .splice(0)
    .map(({ body, token }) => [JSON.parse(body).of, github.installationOf.get(token)]);
  expect(pairs.sort()).toEqual(ids.toSorted().map((id) => [id, id]));
  expect(github.issued).toHaveLength(2);
});

test("after a 401, calls share one new token and each takes effect once", async () => {
  // MCP is refused first at its handshake, and then on a kept session.
  for (const tools of [["order", "order", "order"], ["ask"], ["ask"]]) {
    revokeAll();
    const before = oauth.issued.length;
    for (const result of await Promise.all(tools.map(resultOf))) expect(result.status).toBe("success");
    expect(applied.splice(0).map(({ token }) => token)).toEqual(tools.map(() => oauth.issued[before]));
    expect(oauth.issued).toHaveLength(before + 1);
  }
});

test("a write is sent again once, and only where it is known not to have happened", async () => {
  const sentFor = async (body) => {
    refusal = body;
    const before = api.requests.length;
    const reply = await server.call({ prompt: "use:order" });
    refusal = undefined;
    const sent = api.requests.slice(before).filter(({ url }) => url === "/order");
    return { reply: reply.body, keys: sent.map(({ headers }) => headers["idempotency-key"]) };
  };
  const plain = await sentFor({});
  expect(plain.keys).toEqual([plain.keys[0], plain.keys[0]]);
  expect(JSON.parse(plain.reply.response)).toMatchObject({ code: "tool_unauthorized", effects: "none" });
  const done = await sentFor({ effects: "applied" });
  expect(done.keys).toHaveLength(1);
  expect(JSON.parse(done.reply.response).effects).toBe("applied");
  const doubtful = await sentFor({ effects: "unknown" });
  expect(doubtful.keys).toHaveLength(1);
  expect(doubtful.reply.effects).toBe("unknown");
});

test("a failure to mint has no effects", async () => {
  revokeAll();
  oauth.before = () => ({ status: 503, headers: { "retry-after": "9" } });
  expect(await resultOf("order")).toMatchObject({
    code: "tool_unavailable",
    detail: expect.stringContaining("the credential crm"),
    effects: "none",
    retry_after_seconds: 9,
  });
  expect(applied).toEqual([]);
});

test("credentials are shown, and no token reaches a prompt, the journal, an export or the log", async () => {
  const run = (...args) => sekisho([...args, "--project", project.dir], { env });
  const asked = oauth.requests.length;
  const checked = await run("check");
  const tried = await run("tools", "test", "ask");
  const exportFile = join(project.dir, "export.jsonl");
  await run("audit", "export", "--out", exportFile);
  const agents = await server.api("/api/v1/agents");
  const detail = `OAuth 2 client at ${new URL(oauth.url).host}, for orders.read orders.write`;
  expect(checked.stdout).toContain(`Credential crm: ${detail}`);
  expect(checked.stdout).toContain('installation from the fact "installation"');
  expect(tried.stdout).toContain(`credential crm: ${detail}`);
  expect(agents.body[0].tools.find(({ name }) => name === "order").credentials).toEqual([
    { name: "crm", type: "oauth2", detail },
  ]);
  expect(oauth.requests).toHaveLength(asked);

  await server.stop();
  const stored = readdirSync(join(project.dir, ".sekisho"), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1"));
  const echoing = [JSON.stringify(model.requests), stored.join(), readFileSync(exportFile, "utf8")];
  for (const text of echoing) expect(text).toContain("[REDACTED]");
  const everything = [
    ...echoing,
    JSON.stringify(server.logs),
    checked.stdout,
    tried.stdout,
    agents.text,
  ].join();
  const secrets = [...oauth.issued, ...github.issued, CLIENT.secret, github.pem.split("\n")[5]];
  const spellings = secrets.flatMap((secret) => [secret, encodeURIComponent(secret), btoa(`x:${secret}`)]);
  expect(spellings.filter((spelling) => everything.includes(spelling))).toEqual([]);
});
