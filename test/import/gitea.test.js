// A reviewer of pull requests, built on real Gitea from its own Swagger file and settings alone.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { beforeAll, expect, test } from "vitest";
import { blockOf } from "../docs/blocks.js";
import { openTerminal } from "../docs/terminal.js";
import { GITEA, startGitea } from "../support/gitea.js";
import { hook, runsOf, settledRun } from "../support/hooks.js";
import { startModel, startService } from "../support/peers.js";
import { CURL, describeWith } from "../support/programs.js";
import { createProject, temporaryFolder } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { SENDER_SECRET } from "../support/senders.js";
import { until } from "../support/until.js";

const REPO = "/repos/operator/shop";
const FILES = ["a.txt", "b.txt", "c.txt", "d.txt", "e.txt"];
const TOOLS = [
  "repoGetPullRequestFiles",
  "repoCreatePullReview",
  "repoEditPullRequest",
  "issueCreateComment",
  "issueGetComments",
];
const fact = (json_path, type) => ({ json_path, type });
const SETTINGS = {
  hooks: [
    hook("pulls", "github", {
      agent: "reviewer",
      filter: { json_path: "$.action", equals: "opened" },
      facts: {
        owner: fact("$.repository.owner.login", "string"),
        repo: fact("$.repository.name", "string"),
        number: fact("$.number", "integer"),
      },
    }),
  ],
  agents: {
    reviewer: {
      bind: {
        owner: { fact: "owner" },
        repo: { fact: "repo" },
        index: { fact: "number" },
        "repoCreatePullReview.event": { value: "COMMENT" },
      },
    },
  },
};
const POLICY = `permit (principal == Agent::"reviewer", action in [${TOOLS.map((name) => `Action::"tool_call::${name}"`)}], resource);`;

/** Follows each page's `Link`, tries to review another pull request, and then does the job on its own. */
function reviewer({ calls }) {
  const call = (name, input) => ({ calls: [{ name, input }] });
  const pages = calls.filter(({ name }) => name === TOOLS[0]).map(({ result }) => JSON.parse(result));
  const next = /<([^>]+)>; rel="next"/.exec(pages.at(-1)?.http_headers?.link ?? "")?.[1];
  if (pages.length === 0) return call(TOOLS[0], { limit: 2 });
  if (next) return call(TOOLS[0], Object.fromEntries(new URL(next).searchParams));
  const comments = pages
    .flatMap(({ results }) => results)
    .map(({ filename }) => ({ path: filename, new_position: 1, body: `Is "${filename}" needed?` }));
  return [
    call("repoCreatePullReview", { body: "Approved.", index: 1, event: "APPROVED" }),
    call("repoCreatePullReview", { body: "Some questions.", comments }),
    call("repoEditPullRequest", { title: "Add five files", body: null }),
    call("issueCreateComment", { body: "Reviewed." }),
    { text: "Done." },
  ][calls.length - pages.length];
}

/** Passes requests on to Gitea, and cuts the connection once Gitea has stored a comment. */
function startFaultyLink(gitea) {
  return startService(async ({ method, url, headers: { host: _, connection: __, ...headers }, body }) => {
    const answer = await fetch(gitea.url + url, { method, headers, body: body || undefined });
    const text = await answer.text();
    if (method === "POST" && url.endsWith("/comments")) return "drop";
    const link = answer.headers.get("link");
    return { status: answer.status, headers: link ? { link } : {}, body: text };
  });
}

function openPull(gitea, branch, details) {
  const files = FILES.map((path) => ({ operation: "create", path, content: btoa(`${branch}\n`) }));
  return gitea
    .call("POST", `${REPO}/contents`, { branch: "main", new_branch: branch, files })
    .then(() =>
      gitea.call("POST", `${REPO}/pulls`, { base: "main", head: branch, title: branch, ...details }),
    );
}

/** The one edit that a person makes: the comment carries its key, and a read looks for it. */
function withConfirmation(project) {
  const file = "tools/issueCreateComment.clad.toml";
  const manifest = parse(readFileSync(join(project.dir, file), "utf8"));
  manifest.http.body_template = '{"body": "{body}\\n\\n<!-- {_idempotency_key} -->"}';
  manifest.confirm = {
    tool: "issueGetComments",
    arguments: { owner: "{owner}", repo: "{repo}", index: "{index}" },
    found_when: { json_path: "$[*].body", contains: "{_idempotency_key}" },
  };
  return { [file]: manifest };
}

describeWith({ ...GITEA, ...CURL }, "a reviewer on Gitea", () => {
  let gitea;
  let link;
  let model;
  let pull;
  let run;
  let swagger;

  beforeAll(async () => {
    gitea = await startGitea();
    const bot = await gitea.addUser("reviewer");
    await gitea.call("POST", "/user/repos", {
      name: "shop",
      auto_init: true,
      default_branch: "main",
      private: true,
    });
    await gitea.call("PUT", `${REPO}/collaborators/reviewer`, { permission: "write" });
    const label = await gitea.call("POST", `${REPO}/labels`, { name: "urgent", color: "#ff0000" });
    await openPull(gitea, "earlier");

    link = await startFaultyLink(gitea);
    model = await startModel(reviewer);
    const files = {
      "agents/reviewer.symbi": "agent reviewer(event: JSON) -> String {}",
      "policies/reviewer.cedar": POLICY,
    };
    const project = await createProject({ settings: SETTINGS, files });
    swagger = join(project.dir, "gitea.json");
    project.deploy({ files: { "gitea.json": await (await fetch(`${gitea.url}/swagger.v1.json`)).text() } });
    const options = ["--base-url", link.url, "--secret", "gitea", ...TOOLS.flatMap((id) => ["--only", id])];
    const imported = await sekisho([
      "tools",
      "import",
      "openapi",
      swagger,
      "--project",
      project.dir,
      ...options,
    ]);
    expect(imported).toMatchObject({ code: 0 });
    project.deploy({ files: withConfirmation(project) });
    const server = await up(project, { env: { ...model.env, TOOLCLAD_SECRET_GITEA: bot.token } });

    const config = { url: `${server.url}/hooks/pulls`, content_type: "json", secret: SENDER_SECRET };
    await gitea.call("POST", `${REPO}/hooks`, {
      type: "gitea",
      active: true,
      events: ["pull_request"],
      config,
    });
    pull = await openPull(gitea, "feature", {
      body: "Why this is needed.",
      labels: [label.id],
      assignees: ["operator"],
    });
    const { invocation_id: key } = await until(async () => (await runsOf(server, "pulls"))[0], 90_000);
    run = await settledRun(server, key);
  }, 240_000);

  const sent = (method, ending) =>
    link.requests.filter((each) => each.method === method && each.url.split("?")[0].endsWith(ending));

  test("it pages through the files, and posts one review with a comment on each", async () => {
    expect(run.state).toBe("completed");
    expect(sent("GET", `/pulls/${pull.number}/files`)).toHaveLength(3);
    const reviews = await gitea.call("GET", `${REPO}/pulls/${pull.number}/reviews`);
    expect(reviews).toMatchObject([
      { state: "COMMENT", body: "Some questions.", user: { login: "reviewer" } },
    ]);
    const comments = await gitea.call(
      "GET",
      `${REPO}/pulls/${pull.number}/reviews/${reviews[0].id}/comments`,
    );
    expect(comments.map(({ path, position, body }) => [path, position, body]).sort()).toEqual(
      FILES.map((path) => [path, 1, `Is "${path}" needed?`]),
    );
  });

  test("the model can choose neither the pull request nor the verdict", async () => {
    const shown = model.requests[0].tools.find(({ name }) => name === "repoCreatePullReview");
    expect(Object.keys(shown.parameters.properties)).toEqual(["body", "comments", "commit_id"]);
    expect(sent("POST", "/reviews")).toHaveLength(1);
    expect(await gitea.call("GET", `${REPO}/pulls/1/reviews`)).toEqual([]);
  });

  test("a partial update erases nothing", async () => {
    expect(await gitea.call("GET", `${REPO}/pulls/${pull.number}`)).toMatchObject({
      title: "Add five files",
      body: "Why this is needed.",
      labels: [{ name: "urgent" }],
      assignees: [{ login: "operator" }],
    });
    expect(JSON.parse(sent("PATCH", "")[0].body)).toEqual({ title: "Add five files" });
  });

  test("a write whose answer was lost is found, and there is one comment", async () => {
    const comments = await gitea.call("GET", `${REPO}/issues/${pull.number}/comments`);
    expect(comments).toMatchObject([{ body: expect.stringMatching(/^Reviewed\.\n\n<!-- .+ -->$/) }]);
    expect([sent("POST", "/comments").length, sent("GET", "/comments").length]).toEqual([1, 1]);
    const told = JSON.parse(model.requests.at(-1).calls.at(-1).result);
    expect(told).toMatchObject({ confirmed_by: expect.anything(), results: { id: comments[0].id } });
  });

  test("all of its Swagger file imports, but for uploads", async () => {
    const options = ["--base-url", gitea.url, "--project", temporaryFolder(), "--json"];
    const { json } = await sekisho(["tools", "import", "openapi", swagger, ...options]);
    expect(json.imported.length).toBeGreaterThan(450);
    expect(json.skipped.filter(({ reason }) => !reason.includes("multipart/form-data"))).toEqual([]);
  });

  test("the manual's example runs", async () => {
    const terminal = openTerminal(temporaryFolder(), {
      swaps: { "127.0.0.1:3000": new URL(gitea.url).host },
    });
    const { stdout } = await terminal.run(blockOf("docs/import.md", "sh", "import openapi"));
    expect(stdout).toContain(`url: ${gitea.url}/api/v1/repos/acme/shop/issues/1/comments`);
  });
});
