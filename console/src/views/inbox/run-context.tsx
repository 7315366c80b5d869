import type { VNode } from "preact";
import { type Json, memberOf } from "../../../../src/protocol/json.ts";
import type { RunDetail } from "../../../../src/protocol/operator.ts";
import { plural } from "../../format.ts";
import { Badge, type Tone } from "../../ui/badge.tsx";
import { Fact } from "../../ui/facts.tsx";
import { Id } from "../../ui/id.tsx";
import { Folded, Payload } from "../../ui/payload.tsx";
import { Text } from "../../ui/text.tsx";
import type { RunEvent } from "../run/events.ts";

const SHOWN_CALLS = 20;
const INPUT_START = 400;

/** What one must know of a run to decide about one of its calls. `except` has the calls that are shown elsewhere. */
export function RunContext({ run, except }: { run: RunDetail; except: string[] }): VNode {
  const [facts, payload] = [memberOf(run.input, "facts"), memberOf(run.input, "payload")];
  const calls = effectsIn(run).filter(({ call }) => !except.includes(call));
  return (
    <dl class="facts run-context">
      <Fact name="Run">
        {run.summary && (
          <p>
            <Text>{run.summary}</Text>
          </p>
        )}
        <p class="hint">
          <Text>{run.caller === run.route ? run.route : `${run.route}, called by ${run.caller}`}</Text>
        </p>
        <Id value={run.invocation_id} label="the key" />
      </Fact>
      <Fact name="What else it has changed">
        {run.journal_fault !== null
          ? "Unknown, since its journal does not verify."
          : calls.length === 0 && "Nothing, by its journal."}
        {calls.length > SHOWN_CALLS && <p>{plural(calls.length - SHOWN_CALLS, "earlier call")}, and then:</p>}
        {calls.slice(-SHOWN_CALLS).map(({ call, tool, args, effects }) => (
          <div key={call}>
            <code>{tool}</code> <Badge tone={WORDS[effects].tone}>{WORDS[effects].text}</Badge>
            <Folded label="Its arguments" value={args} />
          </div>
        ))}
      </Fact>
      {facts !== undefined && (
        <Fact name="Facts">
          <Payload value={facts} />
        </Fact>
      )}
      {payload !== undefined && (
        <Fact name="Input">
          <Payload value={payload} firstLimit={INPUT_START} />
        </Fact>
      )}
    </dl>
  );
}

const WORDS = {
  applied: { tone: "warn", text: "took effect" },
  unknown: { tone: "doubt", text: "may have taken effect" },
} satisfies Record<string, { tone: Tone; text: string }>;

interface Effect {
  call: string;
  tool: string;
  args: Json;
  effects: keyof typeof WORDS;
}

/** The calls that changed something outside, or may have, as the journal has them. */
function effectsIn({ journal }: RunDetail): Effect[] {
  const proposed = new Map<string, Omit<Effect, "effects">>();
  const sent = new Map<string, Effect>();
  for (const event of journal.flatMap(({ events }) => events as RunEvent[])) {
    if (!("call" in event)) continue;
    const { call } = event;
    if (event.type === "decided") proposed.set(call, { call, tool: event.tool, args: event.arguments });
    const known = proposed.get(call);
    if (known && event.type === "intent" && event.effect !== "read")
      sent.set(call, { ...known, effects: "unknown" });
    if (!known || event.type !== "outcome" || event.result === "in_doubt" || !sent.has(call)) continue;
    const effects = event.result === "ok" ? "applied" : event.problem.effects;
    if (effects === "none") sent.delete(call);
    else sent.set(call, { ...known, effects });
  }
  return [...sent.values()];
}
