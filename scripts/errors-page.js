// Writes docs/errors.md from the catalogue. Run it with: npm run docs:errors
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { CATALOGUE } from "../dist/problems/catalogue.js";
import { CLIENT_PROBLEMS } from "../dist/problems/client-problems.js";
import { FAILURE_REASONS } from "../dist/problems/failure-reasons.js";
import { renderProblem } from "../dist/problems/render.js";
import { SAMPLE_REQUEST_ID, SAMPLES } from "../dist/problems/samples.js";
import { TOOL_PROBLEMS } from "../dist/problems/tool-problems.js";

export const PAGE_PATH = fileURLToPath(new URL("../docs/errors.md", import.meta.url));

function table(headings, entries, cellsOf) {
  const rows = Object.entries(entries).map(([name, entry]) => [`\`${name}\``, ...cellsOf(entry)]);
  const line = (cells) => `| ${cells.join(" | ").replaceAll("<", "&lt;")} |`;
  return [line(headings), `|${"---|".repeat(headings.length)}`, ...rows.map(line)].join("\n");
}

const retry = ({ waitSeconds }) => (waitSeconds ? `after ${waitSeconds} s` : "no");
const catalogue = (isState) =>
  table(
    ["Code", "HTTP", "Meaning", "Fault", "Retry", "`next_action`"],
    Object.fromEntries(Object.entries(CATALOGUE).filter(([, entry]) => Boolean(entry.isState) === isState)),
    (entry) => [entry.status, entry.title, entry.fault, retry(entry), entry.nextAction],
  );
const example = renderProblem(
  { code: "validation_failed", ...SAMPLES.validation_failed },
  { requestId: SAMPLE_REQUEST_ID, strict: true },
);

export const page = `<!-- Generated from src/problems by scripts/errors-page.js. Edit those, then: npm run docs:errors -->

# Errors

Every failure on both listeners, the HTTP parser's included, is an RFC 9457 problem from one catalogue. It says whose fault it is, whether and when to retry, what to change, and whether anything happened. [The client](client.md) acts on these for you, and [the mock](client.md#the-error-mock) sends any of them on demand.

\`\`\`json
${JSON.stringify(example.body, undefined, 2)}
\`\`\`

| Member | Meaning |
|---|---|
| \`code\` | Stable. Branch on it. |
| \`detail\` | A sentence about this request. |
| \`fault\` | \`caller\`, \`operator\`, \`upstream\` or \`server\`. |
| \`retryable\` | Whether this same request, unchanged, can succeed later. |
| \`retry_after_seconds\` | Present exactly when retryable, and equal to \`Retry-After\`. The tables give defaults. |
| \`next_action\` | Fixed text. It never holds words of a caller, model or tool. |
| \`effects\` | \`none\`, \`applied\` or \`unknown\`: what this invocation changed outside. |
| \`request_id\` | Also in \`X-Request-Id\` and the request log. \`sekisho invocation list --search\` finds the run by it. |
| \`errors\` | Every invalid field at once, up to 20; \`errors_omitted\` counts the rest. |

A problem that is about a run names it in \`invocation_id\`. In any other, \`effects: "none"\` speaks only of that one request, and not of an earlier attempt under the same key.

Apart from \`errors\`, \`audit\`, \`resolution\`, \`tool_runs\` and \`input\`, a body is under 1,000 bytes.

\`GET /openapi.json\` on the operator API needs no token. It is an OpenAPI 3.1 document of both listeners as this project serves them, and lists each operation's errors with examples.

## States of a key

These are \`application/json\` with \`status\` equal to \`code\`, as Symbiont's clients expect. With \`Accept: application/problem+json\` they are strict RFC 9457. [Retries](retries.md) explains each state.

${catalogue(true)}

## Other errors

These are always \`application/problem+json\`. The ingress sends \`internal\` with the status in \`response_control.error_status\`.

${catalogue(false)}

## Why a run failed

\`failed\` carries a \`reason\`, which sets its \`fault\` and the advice in its \`next_action\`. That ends by saying whether a new key is safe, which it is only where \`effects\` is \`none\`.

${table(["Reason", "Fault", "Advice"], FAILURE_REASONS, ({ fault, advice }) => [fault, advice])}

## What the agent's model is told

A tool's failure, or a refusal of its call, reaches the model as \`code\`, \`detail\`, \`retryable\`, \`retry_after_seconds\`, \`next_action\`, \`effects\` and \`errors\`. A call that took effect or may have is never retryable, whatever its code, and its \`next_action\` says so instead of the text below. What the tool itself said is under \`untrusted_tool_output\`. The runtime refuses an unchanged repeat of a call that is not retryable, and makes a retryable one wait. [Tools](tools.md) says how a service's reply is read.

${table(["Code", "Retry", "`next_action`"], TOOL_PROBLEMS, (entry) => [retry(entry), entry.nextAction])}

## Made by the client

[The client](client.md) reports these where no answer of the server's reached it. They have no \`request_id\`, and their \`effects\` is \`unknown\` unless nothing was sent.

${table(["Code", "Meaning", "Retry", "`next_action`"], CLIENT_PROBLEMS, (entry) => [entry.title, retry(entry), entry.nextAction])}
`;

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PAGE_PATH, page);
