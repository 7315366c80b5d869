// A thread and a gateway's session are both runs that belong together, shown as what each was asked and answered.
import type { ComponentChildren, VNode } from "preact";
import { type Json, memberOf } from "../../../src/protocol/json.ts";
import type { SessionEntry, ThreadEntry } from "../../../src/protocol/operator.ts";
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

const textOf = (value: Json | undefined): string => (typeof value === "string" ? value : "");

interface ViewProps {
  id: string;
  query: URLSearchParams;
}

export function ThreadView({ id, query }: ViewProps): VNode {
  return (
    <Conversation<ThreadEntry> noun="Thread" path={`threads/${encodeURIComponent(id)}`} query={query}>
      {(entry) => (
        <Exchange
          key={entry.invocation_id}
          entry={entry}
          title={entry.caller}
          asked={messageIn(entry.input)}
          answer={entry.response}
        />
      )}
    </Conversation>
  );
}

export function SessionView({ id, query }: ViewProps): VNode {
  return (
    <Conversation<SessionEntry> noun="Session" path={`sessions/${encodeURIComponent(id)}`} query={query}>
      {(entry) => {
        const call = memberOf(entry.input, "payload");
        return (
          <Exchange
            key={entry.invocation_id}
            entry={entry}
            title={textOf(memberOf(call, "tool")) || "A call"}
            asked={memberOf(call, "arguments") ?? null}
            answer={memberOf(entry.response, "results") ?? entry.response}
            problem={entry.problem}
          />
        );
      }}
    </Conversation>
  );
}

interface ConversationProps<Entry> {
  noun: string;
  /** The same in the API and in the console's address. */
  path: string;
  query: URLSearchParams;
  children: (entry: Entry) => ComponentChildren;
}

function Conversation<Entry extends ThreadEntry>({
  noun,
  path,
  query,
  children,
}: ConversationProps<Entry>): VNode {
  const cursor = query.get("cursor");
  const entries = useLive<Entry[]>(withQuery(path, { cursor, limit: PAGE_SIZE }));
  const [newest] = entries.value ?? [];
  const key = textOf(memberOf(memberOf(newest?.input, "thread"), "key"));
  return (
    <>
      <Heading
        title={<Text>{`${noun} ${key}`.trim()}</Text>}
        lead={newest && <Text>{`${newest.caller} with ${newest.agent}, oldest first.`}</Text>}
      />
      <Pager view={path} filters={{}} cursor={cursor} nextCursor={entries.nextCursor} />
      <Loaded live={entries}>
        {(page) =>
          page.length > 0 ? (
            <ol class="conversation" aria-label="Conversation">
              {page.toReversed().map(children)}
            </ol>
          ) : (
            <Empty icon="search" title={`No run of this ${noun.toLowerCase()} is stored`}>
              They may have been pruned. Check the link, or go to <a href={linkTo("runs")}>the runs</a>.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

interface ExchangeProps {
  entry: ThreadEntry;
  title: string;
  asked: Json;
  answer: Json;
  problem?: Json;
}

function Exchange({ entry, title, asked, answer, problem }: ExchangeProps): VNode {
  const { state, reason } = entry;
  const failure = problem
    ? `${textOf(memberOf(problem, "code"))}: ${textOf(memberOf(problem, "detail"))}`
    : reason && (REASONS.get(reason) ?? reason);
  return (
    <li>
      <div class="said card padded">
        <p class="hint">
          <a href={runLink(entry.invocation_id)} data-item>
            <Text>{title}</Text>
          </a>{" "}
          · <Time at={entry.created_at} />
        </p>
        <Payload value={asked} />
      </div>
      <div class="answered card padded">
        <p class="hint">
          <State of={state} /> {entry.settled_at && EFFECTS[entry.effects]}
        </p>
        {state === "completed" &&
          (answer === null ? <p class="quiet">No answer is stored.</p> : <Payload value={answer} />)}
        {state === "parked" && <p>Waits for a person's approval, or for its agent to be resumed.</p>}
        {entry.awaits_turn && <p>Awaits its turn.</p>}
        {failure && (
          <p>
            <Text>{failure}</Text>
          </p>
        )}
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
