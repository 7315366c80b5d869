// Runs inside the server. It tells the sweep of each durable step, before and after, and waits to be let on.
const UUID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/;

const ofStep = (key, step) => ({
  id: key,
  detail: JSON.parse(step.line)
    .payload.events.filter(({ type }) => type !== "screened")
    .map(({ type, tool }) => (type === "intent" ? `intent:${tool}` : type))
    .join(", "),
  aliases: [step.approval?.id ?? [], step.messages.map(({ id }) => id)].flat(),
});
const ofInput = ({ input, invocation }) => [{ id: UUID.exec(input.body)[0], aliases: [invocation.key] }];

/** For each operation that changes a run or its messages, whom it concerns. A taker knows only afterwards. */
const SUBJECTS = {
  claim: ([invocation, , step]) => [ofStep(invocation.key, step)],
  append: ([hold, step]) => [ofStep(hold.key, step)],
  enqueue: ([run]) => ofInput(run),
  acceptDelivery: ([arrival]) => ofInput(arrival),
  decideApproval: ([id]) => [{ id }],
  cancelRun: ([key]) => [{ id: key }],
  pauseAgent: ([agent]) => [{ id: agent }],
  resumeAgent: ([agent]) => [{ id: agent }],
  markDelivered: ([id]) => [{ id }],
  takeRuns: (_, taken = []) => taken.map(({ invocation }) => ({ id: invocation.key })),
  takeCancelledRun: (_, taken) => (taken ? [{ id: taken.invocation.key }] : []),
  takeMessages: (_, taken = []) => taken.map(({ id }) => ({ id })),
};

const waiting = new Map();
const inFlight = new Set();
let serial = 0;

const gate = { opened: undefined, open() {} };

function report(when, name, subjects) {
  const ask = (subject) =>
    new Promise((resolve) => {
      waiting.set(++serial, resolve);
      process.send({ serial, when, name, ...subject });
    });
  return Promise.all(subjects.map(ask));
}

process.on("message", async (message) => {
  if (message === "quiet") {
    gate.opened = new Promise((resolve) => {
      gate.open = resolve;
    });
    await Promise.allSettled(inFlight);
    process.send("quiet");
  } else if (message === "resume") gate.open();
  else waiting.get(message)();
});
process.on("disconnect", () => process.exit(1));
process.channel.unref();

export async function intercept(name, args, perform) {
  const subjectsOf = SUBJECTS[name] ?? (() => []);
  await report("before", name, subjectsOf(args));
  await gate.opened;
  const performing = perform();
  inFlight.add(performing);
  const result = await performing.finally(() => inFlight.delete(performing));
  await report("after", name, subjectsOf(args, result));
  return result;
}
