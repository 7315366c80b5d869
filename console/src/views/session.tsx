import type { VNode } from "preact";
import { type Json, memberOf } from "../../../src/protocol/json.ts";
import type { SessionEntry } from "../../../src/protocol/operator.ts";
import { useLive } from "../api/use-live.ts";
import { linkTo, runLink, withQuery } from "../route.ts";
import { State } from "../ui/badge.tsx";
import { Pager } from "../ui/filters.tsx";
import { Heading } from "../ui/heading.tsx";
import { Empty, Loaded } from "../ui/loaded.tsx";
import { Payload } from "../ui/payload.tsx";
import { Text } from "../ui/text.tsx";
import { Time } from "../ui/time.tsx";
import { EFFECTS, REASONS } from "./inbox/wording.ts";

// Each entry brings its whole arguments and result, at every read.
const PAGE_SIZE = "20";

const textOf = (value: Json | undefined): string => (typeof value === "string" ? value : "");

export function SessionView({ id, query }: { id: string; query: URLSearchParams }): VNode {
  const cursor = query.get("cursor");
  const path = `sessions/${encodeURIComponent(id)}`;
  const session = useLive<SessionEntry[]>(withQuery(path, { cursor, limit: PAGE_SIZE }));
  const [newest] = session.value ?? [];
  return (
    <>
      <Heading
        title={<Text>{`Session ${textOf(memberOf(memberOf(newest?.input, "thread"), "key"))}`.trim()}</Text>}
        lead={newest && <Text>{`The calls of ${newest.caller} through ${newest.agent}, oldest first.`}</Text>}
      />
      <Pager view={path} filters={{}} cursor={cursor} nextCursor={session.nextCursor} />
      <Loaded live={session}>
        {(page) =>
          page.length > 0 ? (
            <ol class="conversation" aria-label="Calls">
              {page.toReversed().map((entry) => (
                <Call key={entry.invocation_id} entry={entry} />
              ))}
            </ol>
          ) : (
            <Empty icon="search" title="No call of this session is stored">
              They may have been pruned. Check the link, or go to <a href={linkTo("runs")}>the runs</a>.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

function Call({ entry }: { entry: SessionEntry }): VNode {
  const { state, reason, problem } = entry;
  const call = memberOf(entry.input, "payload");
  return (
    <li>
      <div class="said card padded">
        <p class="hint">
          <a href={runLink(entry.invocation_id)} data-item>
            <Text>{textOf(memberOf(call, "tool")) || "A call"}</Text>
          </a>{" "}
          · <Time at={entry.created_at} />
        </p>
        <Payload value={memberOf(call, "arguments") ?? null} />
      </div>
      <div class="answered card padded">
        <p class="hint">
          <State of={state} /> {entry.settled_at && EFFECTS[entry.effects]}
        </p>
        {state === "completed" && <Payload value={memberOf(entry.response, "results") ?? entry.response} />}
        {state === "parked" && <p>Waits for a person's approval, or for its agent to be resumed.</p>}
        {problem ? (
          <p>
            <Text>{`${textOf(memberOf(problem, "code"))}: ${textOf(memberOf(problem, "detail"))}`}</Text>
          </p>
        ) : (
          reason && <p>{REASONS.get(reason) ?? reason}</p>
        )}
      </div>
    </li>
  );
}
