import type { VNode } from "preact";
import type { RunDetail } from "../../../../src/protocol/operator.ts";
import type { Message } from "../../../../src/protocol/operator-records.ts";
import { formatCount, formatDate, formatDollars, formatDuration } from "../../format.ts";
import { linkTo, runLink } from "../../route.ts";
import { Badge } from "../../ui/badge.tsx";
import { Fact } from "../../ui/facts.tsx";
import { Id } from "../../ui/id.tsx";
import { Text } from "../../ui/text.tsx";
import { EFFECTS } from "../inbox/wording.ts";
import { ToolUses } from "../runs/tool-uses.tsx";
import { OperatorActions } from "./operator-actions.tsx";

export function RunFacts({ run }: { run: RunDetail }): VNode {
  const createdMs = Date.parse(run.created_at);
  const links = Object.entries({ "Retry of": run.retry_of, "Retried as": run.retried_as });
  const dates = Object.entries({ Dismissed: run.dismissed_at, Pruned: run.pruned_at });
  return (
    <aside class="card padded stack" aria-label="About this run">
      <dl class="facts">
        <Fact name="Route">
          <a href={linkTo("runs", { route: run.route })}>
            <Text>{run.route}</Text>
          </a>{" "}
          <span class="hint">{run.detached ? "detached" : "waiting call"}</span>
        </Fact>
        <Fact name="Caller">
          <a href={linkTo("runs", { caller: run.caller })}>
            <Text>{run.caller}</Text>
          </a>
        </Fact>
        {run.tools.length > 0 && (
          <Fact name="Tools">
            <ToolUses tools={run.tools} />
          </Fact>
        )}
        {run.session && (
          <Fact name="Session">
            <a href={linkTo(`sessions/${run.session}`)}>See all its calls</a>
          </Fact>
        )}
        {run.thread && (
          <Fact name="Thread">
            <a href={linkTo(`threads/${run.thread}`)}>Read the conversation</a> ·{" "}
            <a href={linkTo("runs", { thread: run.thread })}>its runs</a>{" "}
            {run.awaits_turn && <span class="hint">awaits its turn</span>}
          </Fact>
        )}
        {run.labels.length > 0 && (
          <Fact name="Labels">
            <Text>{run.labels.join(", ")}</Text>
          </Fact>
        )}
        <Fact name="Created">{formatDate(createdMs)}</Fact>
        {run.settled_at && <Fact name="Took">{formatDuration(Date.parse(run.settled_at) - createdMs)}</Fact>}
        <Fact name="Effects">
          {run.resolution?.outcome === "no_effects" ? "None, by its review" : EFFECTS[run.effects]}
        </Fact>
        <Tokens run={run} />
        {run.tokens > 0 && (
          <Fact name="Cost">{run.cost_usd === undefined ? "Unknown" : formatDollars(run.cost_usd)}</Fact>
        )}
        {links.map(
          ([name, key]) =>
            key && (
              <Fact name={name}>
                <a href={runLink(key)}>
                  <code>{key}</code>
                </a>
              </Fact>
            ),
        )}
        {dates.map(([name, at]) => at && <Fact name={name}>{formatDate(Date.parse(at))}</Fact>)}
        {run.deliveries.length > 0 && (
          <Fact name="Deliveries">
            <a href={linkTo("deliveries", { q: run.invocation_id })}>
              {[...new Set(run.deliveries.map(({ status }) => status))].sort().join(", ")}
            </a>
          </Fact>
        )}
        <Fact name="request_id">
          <Id value={run.request_id} label="request_id" />
        </Fact>
        <Fact name="run_id">
          <Id value={run.run_id} label="run_id" />
        </Fact>
        {run.audit && (
          <Fact name="Public key">
            <Id value={run.audit.public_key} label="the public key" />
          </Fact>
        )}
      </dl>
      {run.actions.length > 0 && <OperatorActions actions={run.actions} />}
      {run.messages.length > 0 && <Messages messages={run.messages} />}
    </aside>
  );
}

function Tokens({ run }: { run: RunDetail }): VNode {
  const { prompt_tokens: read, completion_tokens: written, uncertain_tokens: uncertain } = run.usage;
  return (
    <Fact name="Tokens">
      {formatCount(read + written || run.tokens)}{" "}
      <span class="hint">
        {read + written > 0 && `${formatCount(read)} in, ${formatCount(written)} out`}
        {run.usage.cached_tokens > 0 && `, ${formatCount(run.usage.cached_tokens)} cached`}
        {uncertain > 0 && ` and up to ${formatCount(uncertain)} unreported`}
      </span>
    </Fact>
  );
}

function Messages({ messages }: { messages: Message[] }): VNode {
  return (
    <section>
      <h3>Outgoing messages</h3>
      <ul class="entries">
        {messages.map(({ id, destination, topic, state, last_error }) => (
          <li key={id}>
            <Text>{destination ?? `topic:${topic}`}</Text>
            <Badge tone={state === "pending" ? "warn" : state === "delivered" ? "good" : "plain"}>
              {state}
            </Badge>
            {state === "pending" && last_error && (
              <p class="hint">
                <Text>{last_error}</Text>
              </p>
            )}
          </li>
        ))}
      </ul>
    </section>
  );
}
