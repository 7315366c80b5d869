// The judge. It shares no code with the product: it reads journals by their documented format.
import { createHash, verify } from "node:crypto";
import { TOOLS } from "./world.js";

export const INVARIANTS = {
  twice: "No write happens twice",
  lost: "No acknowledged delivery is lost",
  intent: "No effect lacks a signed intent",
  journal: "Every journal verifies",
  state: "Each run ends in a true state",
};

const CRASH_LOOP_LOSSES = 5;

/** The journal's events, each with its time as `at`, or undefined where it does not verify. */
export function verifiedEvents({ journal, run_id, reason }, publicKey) {
  const events = [];
  // Each of its processes may have died before the first line.
  if (journal === "" && reason === "crash_loop") return events;
  let previous = "0".repeat(64);
  for (const [sequence, line] of journal.split(/(?<=\n)/).entries()) {
    const [, signed, signature] = /^\{"payload":(.*),"signature":"([^"]+)"\}\n$/s.exec(line) ?? [];
    if (!signed || !verify(null, Buffer.from(signed), publicKey, Buffer.from(signature, "base64")))
      return undefined;
    const payload = JSON.parse(signed);
    if (payload.run_id !== run_id || payload.sequence !== sequence || payload.previous_hash !== previous)
      return undefined;
    previous = createHash("sha256").update(line).digest("hex");
    events.push(...payload.events.map((event) => ({ ...event, at: Date.parse(payload.timestamp) })));
  }
  return events;
}

export function* judgeLedger(job, effects, messages, tools = TOOLS) {
  const writes = effects.filter(({ tool }) => tools[tool].effect === "write");
  if (writes.length > 1) yield ["twice", `${job.write} happened ${writes.length} times`];
  const keys = new Set(
    effects.filter(({ tool }) => tool === "reserve").map((effect) => effect.idempotencyKey),
  );
  if (keys.size > 1) yield ["twice", `reserve was sent under ${keys.size} keys`];
  if (new Set(messages).size > 1) yield ["twice", "its message was sent under several ids"];
}

export function* judgeReplies(job) {
  if (job.neverSettled) yield ["lost", "it never ended"];
  if (job.acceptances > 1) yield ["lost", `it was accepted as new ${job.acceptances} times`];
  if (job.keys.size > 1) yield ["twice", `it has ${job.keys.size} keys`];
  for (const reply of job.surprises) yield ["state", `a caller got ${reply}`];
  for (const member of ["state", "effects", "response", "journal"]) {
    const told = new Set(job.endings.map((ending) => ending[member]).filter((value) => value !== undefined));
    if (told.size > 1) yield ["state", `its ${member} changed after it had ended`];
  }
}

export function* judgeIntents(job, events, effects, messages, approvals, tools = TOOLS) {
  const unused = events.filter(({ type }) => type === "intent");
  for (const { tool, idempotencyKey } of effects) {
    const index = unused.findIndex(
      (intent) => intent.tool === tool && intent.idempotency_key === idempotencyKey,
    );
    if (index < 0) {
      yield ["intent", `${tool} happened with no intent of its own`];
      continue;
    }
    const [intent] = unused.splice(index, 1);
    const earlier = events.slice(0, events.indexOf(intent)).filter(({ call }) => call === intent.call);
    const decided = earlier.findLast(({ type }) => type === "decided");
    if (decided?.decision !== "allow" || decided.arguments.job !== job.id)
      yield ["intent", `${tool} was not allowed`];
    const approved = earlier.some(
      ({ verdict, approval_id }) => verdict === "approved" && approvals.has(approval_id),
    );
    if (tools[tool].human_approval && !approved) yield ["intent", `${tool} was not approved`];
  }
  const published = events.find(({ type }) => type === "published")?.message_id;
  if (messages.some((id) => id !== published))
    yield ["intent", "a message left that the journal does not name"];
  if (published && messages.length === 0) yield ["lost", "its published message never arrived"];
}

function* judgeSignals({ run, write, cancel, wasCancelled, wroteWhilePaused }, events) {
  if (wroteWhilePaused) yield ["state", `${write} happened while its agent was paused`];
  if (cancel && run.state === "completed") yield ["state", "it completed in spite of a cancel"];
  if (run.reason !== "cancelled") return;
  if (!wasCancelled) yield ["state", "it ended as cancelled, and nobody had cancelled it"];
  if (!events.some(({ type, cause, by }) => type === "cancelled" && cause === "operator" && by))
    yield ["state", "its journal does not say who cancelled it"];
  if (run.calls_in_doubt.length > 0) yield ["state", "it failed as cancelled with a call in doubt"];
}

/** A loss may leave no line, so this counts the nodes lost between the run's last progress and its end. */
function* judgeCrashLoop(events, losses) {
  const from = events.findLast(({ type }) => type === "model_replied" || type === "outcome")?.at ?? 0;
  const to = events.find(({ type }) => type === "terminated")?.at ?? Number.POSITIVE_INFINITY;
  const count = losses.filter((at) => from <= at && at <= to).length;
  if (count < CRASH_LOOP_LOSSES) yield ["state", `it is called a crash loop after ${count} losses`];
}

function hasSucceeded(events, tool) {
  const intent = events.find((event) => event.type === "intent" && event.tool === tool);
  return intent !== undefined && events.some(({ call, result }) => call === intent.call && result === "ok");
}

const isInDoubt = (run, tool) => run.calls_in_doubt.some((call) => call.tool === tool);

export function* judgeEffects({ run, write }, events, effects) {
  const happened = (tool) => effects.some((effect) => effect.tool === tool);
  const doubted = (tool) => isInDoubt(run, tool);
  const succeeded = (tool) => hasSucceeded(events, tool);
  const changers = ["reserve", write];
  for (const tool of changers.filter((each) => !doubted(each) && happened(each) !== succeeded(each))) {
    yield ["state", `the journal and the ledger disagree on ${tool}, and no doubt is reported`];
  }
  // Where even the attempt to end it was killed, the run is set aside unread.
  const isUnread = run.reason === "crash_loop" && events.at(-1)?.type !== "terminated";
  const hasActed = changers.some(happened) || succeeded("publish");
  const truth = isUnread || changers.some(doubted) ? "unknown" : hasActed ? "applied" : "none";
  if (run.effects !== truth) yield ["state", `its effects are ${truth}, and are reported as ${run.effects}`];
}

function* judgeState({ run, detached, write, id, endings }, events, losses) {
  if (run.state === "completed") {
    const isWhole =
      ["lookup", "reserve", write, "publish"].every((tool) => hasSucceeded(events, tool)) &&
      endings.at(-1).response?.includes(id);
    if (!isWhole || events.at(-1).status !== "completed") yield ["state", "it completed with work undone"];
  } else if (run.state === "failed") {
    if (run.reason !== "cancelled") yield ["state", `it failed for no cause but a crash: ${run.reason}`];
  } else if (run.reason === "crash_loop") yield* judgeCrashLoop(events, losses);
  else if (detached && !isInDoubt(run, write)) yield ["state", "it is unresolved, and could have resumed"];
}

/** Every way in which one job breaks an invariant, as `{ invariant, detail }`. */
export function judge(job, { effects, messages, approvals, losses, publicKey }) {
  const found = [...judgeLedger(job, effects, messages), ...judgeReplies(job)];
  const events = job.run && verifiedEvents(job.run, publicKey);
  if (events) {
    found.push(
      ...judgeIntents(job, events, effects, messages, approvals),
      ...judgeSignals(job, events),
      ...judgeEffects(job, events, effects),
      ...judgeState(job, events, losses),
    );
  } else if (job.run) found.push(["journal", "its journal does not verify"]);
  const name = `${job.kind} job ${job.id}${job.point ? `, stopped ${job.point}` : ""}`;
  return found.map(([invariant, detail]) => ({ invariant, detail: `${name}: ${detail}` }));
}
