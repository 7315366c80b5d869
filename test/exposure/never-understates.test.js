import fc from "fast-check";
import { expect, test } from "vitest";
import { exposureOf } from "../../src/exposure/exposure.ts";
import { judge } from "../../src/gate/judge.ts";
import { prepare } from "../../src/gate/prepare.ts";
import { loadLayout } from "../../src/project/load-rules.ts";
import { temporaryFolder, writeFiles } from "../support/project.js";
import { designOfRules, designs, filesOf, soleRules, startsOf } from "./projects.js";

const TRIES = 6;

const attempts = fc.record({
  input: fc.record({
    to: fc.constantFrom("a", "b", "other"),
    amount: fc.constantFrom(9, 10, 11, 19, 20, 21),
    note: fc.constantFrom(undefined, "a"),
  }),
  calls: fc.constantFrom(1, 2, 3),
  urgent: fc.boolean(),
  facts: fc.nat(),
});

/** What the gate says of one attempt by a model that leaves the bound arguments out. */
async function decide(agent, start, labels, name, { input, calls, urgent, facts: which }) {
  const facts = start.facts[which % start.facts.length];
  const settable = agent.tools.get(name)?.parameters.properties ?? input;
  const given = Object.entries(input).filter(([key, value]) => key in settable && value !== undefined);
  const proposal = name.startsWith("topic:")
    ? { name: "publish", input: { topic: name, message: input.to } }
    : { name, input: Object.fromEntries(given) };
  const call = prepare(agent, proposal, facts);
  if (call.kind === "invalid") return { decision: "deny" };
  const tally = { calls, totals: { amount: (call.arguments.amount ?? 0) * calls } };
  const circumstances = {
    agent,
    caller: start.caller,
    input: { payload: { urgent }, facts },
    rules: () => [{ toolbox: agent.toolbox, agent }],
    labels,
  };
  const { decision } = await judge({ ...call, tally, day: tally }, circumstances, false);
  return { decision, returns: call.tool?.returns ?? [], outbound: call.tool?.outbound ?? true };
}

/** Every attempt that the gate let through, with or without a person, under each set of labels that those led to. */
async function play(agent, start, tries) {
  const held = new Map();
  const hold = (...parts) => {
    const labels = [...new Set(parts.flat())].sort();
    held.set(labels.join(), labels);
  };
  hold(start.labels);
  const passed = [];
  for (const labels of held.values()) {
    if (start.pools) for (const other of [...held.values()]) hold(labels, other);
    for (const name of [...agent.toolbox.tools.keys(), "topic://news"]) {
      for (const attempt of tries) {
        const result = await decide(agent, start, labels, name, attempt);
        if (result.decision === "deny") continue;
        passed.push({ name, labels, ...result });
        hold(labels, result.returns);
      }
    }
  }
  return passed;
}

const holdsAll = (labels, some) => some.every((label) => labels.includes(label));

/** Compares the report with the gate on `numRuns` projects, and counts what the comparison came across. */
async function compare(projects, numRuns) {
  const dir = temporaryFolder();
  const seen = { allow: 0, ask: 0, met: 0, keptApart: 0, leftOut: 0, alwaysAsks: 0 };
  const property = async (design, tries) => {
    writeFiles(dir, filesOf(design));
    const layout = await loadLayout({ dir, env: {} });
    const [{ routes }] = exposureOf(layout).agents;
    for (const start of startsOf(design)) {
      const route = routes.find(({ caller }) => caller === start.caller.replace(/^jwt:.*/, "jwt:*"));
      for (const { name, labels, decision, outbound } of await play(
        layout.findAgent("clerk"),
        start,
        tries,
      )) {
        const what = `${start.caller} holding [${labels}] gets "${decision}" for ${name}`;
        const call = route.calls.find((each) => each.name === name);
        expect(call, what).toBeDefined();
        expect(holdsAll(route.may_hold, labels), what).toBe(true);
        seen[decision]++;
        if (decision === "ask") continue;
        expect(call.approval, what).not.toBe("always");
        expect(
          call.stopped_by_labels.filter((stopping) => holdsAll(labels, stopping)),
          what,
        ).toEqual([]);
        if (!outbound || !holdsAll(labels, ["untrusted", "private"])) continue;
        expect(route.meeting?.outbound ?? [], what).toContain(name);
        seen.met++;
      }
      if (design.isGuarded) expect(route.meeting).toBeNull();
      if (!route.meeting && holdsAll(route.may_hold, ["untrusted", "private"])) seen.keptApart++;
      if (route.calls.length <= layout.findAgent("clerk").toolbox.tools.size) seen.leftOut++;
      if (route.calls.some(({ approval }) => approval === "always")) seen.alwaysAsks++;
    }
  };
  const tries = fc.array(attempts, { minLength: TRIES, maxLength: TRIES });
  await fc.assert(fc.asyncProperty(projects, tries, property), { seed: 1, numRuns, endOnFailure: true });
  return seen;
}

// An analysis that reported everything, or projects in which nothing is allowed, would pass but for the counts.
test("the gate allows no call, and no meeting, that exposure leaves out", { timeout: 600_000 }, async () => {
  const seen = await compare(designs, 50);
  for (const [kind, count] of Object.entries(seen)) expect(count, kind).toBeGreaterThan(20);
});

test("the same holds where each tool depends on a single rule", { timeout: 600_000 }, async () => {
  const seen = await compare(soleRules.map(designOfRules), 3);
  for (const kind of ["allow", "ask", "leftOut", "alwaysAsks"]) expect(seen[kind], kind).toBeGreaterThan(10);
});
