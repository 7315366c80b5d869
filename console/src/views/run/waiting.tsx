import type { VNode } from "preact";
import type { RunDetail } from "../../../../src/protocol/operator.ts";
import { Text } from "../../ui/text.tsx";
import { Time } from "../../ui/time.tsx";
import type { RunEvent } from "./events.ts";

/** Why a run that is in the queue stands still. */
export function Waiting({ run }: { run: RunDetail }): VNode | null {
  if (run.state !== "queued" || run.journal_fault !== null) return null;
  const [title, detail] = causeOf(run);
  return (
    <div class="note warn">
      <strong>{title}</strong>
      <p>
        <Text>{detail}</Text>{" "}
        {run.next_attempt_at && Date.parse(run.next_attempt_at) > Date.now() && (
          <>
            It is due <Time at={run.next_attempt_at} />.
          </>
        )}
      </p>
    </div>
  );
}

function causeOf(run: RunDetail): [title: string, detail: string] {
  const events = (run.journal.at(-1)?.events ?? []) as RunEvent[];
  const last = events.at(-1);
  if (run.awaits_turn) return ["Waiting for its turn", "An earlier run of its thread has yet to end."];
  if (!last) return ["Not started yet", "It starts once it is due and a server has room."];
  if (last.type !== "suspended")
    return ["It lost its process", "A server will resume it from its journal, and repeat no write."];
  if (last.cause !== "outage") return ["Back in the queue", "It goes on once a server has room."];
  const failure = events.findLast((event) => event.type === "model_failed");
  const cause = failure?.detail ?? "Its model provider, sandbox or agent is not available.";
  return ["Waiting out an outage", `${cause} It tries again by itself.`];
}
