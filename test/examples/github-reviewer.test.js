import { expect, test } from "vitest";
import { deliver, eventIn, outcomesOf, settledRun } from "../support/hooks.js";
import { startGitHub } from "../support/issuers.js";
import { latch, never, startService } from "../support/peers.js";
import { SENDER_SECRET } from "../support/senders.js";
import { until } from "../support/until.js";
import { call, keyIn, openExample, sampleOf } from "./support.js";

const OPENED = sampleOf("github-reviewer", "pull-request.json");
const FILE = { path: "src/order total.js", text: "const total = price - discount;\n" };
const DIFF = `--- a/${FILE.path}\n+++ b/${FILE.path}\n@@ -0,0 +1 @@\n+${FILE.text}`;
const commit = (digit) => digit.repeat(40);
const COMMITS = [OPENED.pull_request.head.sha, ..."abcde".split("").map(commit)];

/** Whether "Create a review for a pull request" takes this body. It refuses a line outside the diff. */
function isReview({ event, commit_id, body, comments = [], ...others }) {
  const isOnDiff = (each) => each.path === FILE.path && each.line === 1 && typeof each.body === "string";
  return (
    ["APPROVE", "REQUEST_CHANGES", "COMMENT"].includes(event) &&
    COMMITS.includes(commit_id) &&
    typeof body === "string" &&
    Array.isArray(comments) &&
    comments.every(isOnDiff) &&
    Object.keys(others).length === 0
  );
}

/** The repository acme/shop, which only installation 1 sees. `onReview` may hold or drop a review's answer. */
async function startRepository(app) {
  const github = { reviews: [] };
  const refuse = (status, message) => ({ status, body: { message } });
  const text = (type, body) => ({ headers: { "content-type": `${type}; charset=utf-8` }, body });
  const service = await startService(async ({ method, url, headers, body }) => {
    if (!headers["user-agent"]) return refuse(403, "A User-Agent header is required.");
    if (headers["x-github-api-version"] !== "2022-11-28") return refuse(400, "Unsupported version");
    const installation = app.installationOf.get(headers.authorization?.replace("Bearer ", ""));
    if (!installation) return refuse(401, "Bad credentials");
    const { pathname, searchParams } = new URL(url, service.url);
    const path = installation === 1 && /^\/repos\/acme\/shop(\/.*)/.exec(decodeURIComponent(pathname))?.[1];
    const [, number, ofReviews] = /^\/pulls\/(\d+)(\/reviews)?$/.exec(path) ?? [];
    if (method === "POST" && ofReviews) {
      if (!isReview(JSON.parse(body))) return refuse(422, "Unprocessable Entity");
      const review = { id: github.reviews.length + 1, number: Number(number), ...JSON.parse(body) };
      github.reviews.push(review);
      return (await github.onReview?.(review)) ?? { body: review };
    }
    if (method !== "GET") return refuse(404, "Not Found");
    if (ofReviews) return { body: github.reviews.filter((review) => review.number === Number(number)) };
    const { accept } = headers;
    if (number && accept === "application/vnd.github.diff") return text(accept, DIFF);
    const isFile = path === `/contents/${FILE.path}` && COMMITS.includes(searchParams.get("ref"));
    if (isFile && accept === "application/vnd.github.raw+json") return text(accept, FILE.text);
    return refuse(404, "Not Found");
  });
  return Object.assign(github, service);
}

const review = (line) =>
  call("post_review", { summary: 'One "bug".', comments: [{ path: FILE.path, line, body: "Below zero?" }] });
const DONE = { text: "Reviewed." };
/** The model's turns, by the pull request's title. */
const TURNS = {
  [OPENED.pull_request.title]: [call("read_diff"), call("read_file", { path: FILE.path }), review(1), DONE],
  Plain: [review(1), DONE],
  "Wrong line": [review(99), call("post_review", { summary: "Line 99 is wrong." }), review(1), DONE],
};

test("the app reviews each pull request, one push at a time, and never posts twice", async () => {
  const app = await startGitHub();
  const github = await startRepository(app);
  const titleIn = (conversation) => eventIn(conversation).pull_request.title;
  const { server, model, terminal, block, tryAgain } = await openExample("github-reviewer", {
    script: (conversation) => TURNS[titleIn(conversation)]?.[conversation.turn] ?? never(),
    secrets: { GITHUB_WEBHOOK_SECRET: SENDER_SECRET, GITHUB_APP_PRIVATE_KEY: app.pem },
    origins: { "https://api.github.com": github.url },
    connect(settings) {
      settings.credentials.github.api_url = `${app.url}/api/v3`;
    },
  });
  const push = async (number, sha, title) => {
    const pull_request = { ...OPENED.pull_request, number, title, head: { sha } };
    const event = { ...OPENED, action: "synchronize", number, pull_request };
    return (await deliver(server, "github", "github", event, { event: "pull_request" })).body.invocation_id;
  };
  const commitsReviewedIn = (number) =>
    github.reviews.filter((each) => each.number === number).map(({ commit_id }) => commit_id);

  const first = await settledRun(server, keyIn(await terminal.run(block("hook send"))));
  expect(outcomesOf(first)).toEqual(["success", "success", "success"]);
  const read = model.requests[2].calls.map(({ result }) => JSON.parse(result).results.raw_output);
  expect(read).toEqual([DIFF, FILE.text]);
  expect((await terminal.run(block("hook send"))).stdout).toContain("nothing ran");
  expect(github.reviews).toMatchObject([
    { number: 7, event: "COMMENT", body: expect.stringContaining('One "bug".'), comments: [{ line: 1 }] },
  ]);

  // A push cancels a review that is still being thought about. Another pull request does not wait for either.
  const stale = await push(8, commit("a"), "Slow");
  await until(() => model.requests.some((request) => titleIn(request) === "Slow"));
  const other = await settledRun(server, await push(9, commit("a"), "Wrong line"));
  expect(outcomesOf(other)).toEqual(["error", "success", "refused"]);
  expect(commitsReviewedIn(9)).toEqual([commit("a")]);
  await settledRun(server, await push(8, commit("b"), "Plain"));
  expect(await settledRun(server, stale)).toMatchObject({ reason: "superseded", effects: "none" });

  // A review that is being posted finishes before the next begins.
  const posting = latch();
  github.onReview = () => posting.opened;
  const held = await push(8, commit("c"), "Plain");
  await until(() => commitsReviewedIn(8).length === 2);
  const next = await push(8, commit("d"), "Plain");
  expect((await server.api(`/api/v1/invocations/${next}`)).body.state).toBe("queued");
  posting.open();
  expect(await settledRun(server, held)).toMatchObject({ effects: "applied" });
  await settledRun(server, next);

  github.onReview = () => "drop";
  const lost = await settledRun(server, await push(8, commit("e"), "Plain"));
  expect(lost).toMatchObject({ state: "completed", effects: "applied" });
  expect(app.issued).toHaveLength(1);

  for (const { invocation_id } of [first, lost]) await tryAgain(invocation_id);
  expect(commitsReviewedIn(7)).toHaveLength(1);
  expect(commitsReviewedIn(8)).toEqual(["b", "c", "d", "e"].map(commit));
});
