import type { VNode } from "preact";
import { type Json, memberOf } from "../../../src/protocol/json.ts";
import type { ThreadEntry } from "../../../src/protocol/operator.ts";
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

// Each entry brings its whole input and answer, at every read.
const PAGE_SIZE = "20";

export function ThreadView({ id, query }: { id: string; query: URLSearchParams }): VNode {
  const cursor = query.get("cursor");
  const path = `threads/${encodeURIComponent(id)}`;
  const thread = useLive<ThreadEntry[]>(withQuery(path, { cursor, limit: PAGE_SIZE }));
  const [newest] = thread.value ?? [];
  const key = memberOf(memberOf(newest?.input, "thread"), "key");
  return (
    <>
      <Heading
        title={<Text>{typeof key === "string" ? `Thread ${key}` : "Thread"}</Text>}
        lead={newest && <Text>{`${newest.caller} with ${newest.agent}, oldest first.`}</Text>}
      />
      <Pager view={path} filters={{}} cursor={cursor} nextCursor={thread.nextCursor} />
      <Loaded live={thread}>
        {(page) =>
          page.length > 0 ? (
            <ol class="conversation" aria-label="Conversation">
              {page.toReversed().map((entry) => (
                <Exchange key={entry.invocation_id} entry={entry} />
              ))}
            </ol>
          ) : (
            <Empty icon="search" title="No run of this thread is stored">
              They may have been pruned. Check the link, or go to <a href={linkTo("runs")}>the runs</a>.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

function Exchange({ entry }: { entry: ThreadEntry }): VNode {
  const { reason } = entry;
  return (
    <li>
      <div class="said card padded">
        <p class="hint">
          <Text>{entry.caller}</Text> · <Time at={entry.created_at} />
        </p>
        <Payload value={messageIn(entry.input)} />
      </div>
      <div class="answered card padded">
        <p class="hint">
          <a href={runLink(entry.invocation_id)} data-item>
            <Text>{entry.agent}</Text>
          </a>{" "}
          <State of={entry.state} /> {entry.settled_at && EFFECTS[entry.effects]}
        </p>
        {entry.state === "completed" && <Payload value={entry.response} />}
        {entry.awaits_turn && <p>Awaits its turn.</p>}
        {reason && <p>{REASONS.get(reason) ?? reason}</p>}
      </div>
    </li>
  );
}

/** A body that is only a prompt reads as prose. Any other is shown whole. */
function messageIn(input: Json): Json {
  const payload = memberOf(input, "payload") ?? null;
  const text = memberOf(payload, "prompt") ?? memberOf(payload, "message");
  return typeof text === "string" && Object.keys(payload ?? {}).length === 1 ? text : payload;
}
