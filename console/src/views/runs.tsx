import type { VNode } from "preact";
import { RUN_OUTCOMES } from "../../../src/protocol/activity.ts";
import type { RunSummary } from "../../../src/protocol/operator.ts";
import { INVOCATION_STATES } from "../../../src/protocol/states.ts";
import { useAgents } from "../api/use-agents.ts";
import { useLive } from "../api/use-live.ts";
import { formatCount, formatDollars, formatDuration } from "../format.ts";
import { linkTo, type Parameters, runLink, withQuery } from "../route.ts";
import { Filters, filtersOf, Pager } from "../ui/filters.tsx";
import { Heading } from "../ui/heading.tsx";
import { Empty, Loaded } from "../ui/loaded.tsx";
import { Text } from "../ui/text.tsx";
import { Time } from "../ui/time.tsx";
import { PausedAgents } from "./control/pause.tsx";
import { REASONS } from "./inbox/wording.ts";
import { RequestNote } from "./request-note.tsx";
import { MORE_FILTERS, MoreFilters } from "./runs/more-filters.tsx";
import { RunState, ToolUses } from "./runs/tool-uses.tsx";

export function RunsView({ query }: { query: URLSearchParams }): VNode {
  const filters = filtersOf(query, ["q", "agent", "state", "outcome", ...MORE_FILTERS]);
  const cursor = query.get("cursor");
  const runs = useLive<RunSummary[]>(withQuery("invocations", { ...filters, cursor }));
  const agents = useAgents().value ?? [];
  const choices = [
    { parameter: "agent", label: "Agent", options: agents.map(({ name }) => name) },
    { parameter: "state", label: "State", options: INVOCATION_STATES },
    { parameter: "outcome", label: "Outcome", options: RUN_OUTCOMES },
    { parameter: "since", label: "Time", options: ["1h", "24h", "7d", "30d"] },
  ];
  const suggestions = {
    tool: agents.flatMap(({ tools }) => tools.map(({ name }) => name)),
    route: agents.flatMap(({ routes }) => routes.map(({ route }) => route)),
    policy: (runs.value ?? []).flatMap(({ policies }) => policies),
    caller: (runs.value ?? []).map(({ caller }) => caller),
  };
  return (
    <>
      <Heading title="Runs" lead="One for each key, newest first." />
      <PausedAgents agent={query.get("agent") ?? undefined} />
      <Filters view="runs" filters={filters} placeholder="Key, id or a fact's value" choices={choices} />
      <MoreFilters filters={filters} suggestions={suggestions} />
      <RequestNote search={filters.q} />
      <Loaded live={runs}>
        {(page) => (page.length > 0 ? <RunTable runs={page} /> : <NoRuns filters={filters} />)}
      </Loaded>
      <Pager view="runs" filters={filters} cursor={cursor} nextCursor={runs.nextCursor} />
    </>
  );
}

function RunTable({ runs }: { runs: RunSummary[] }): VNode {
  return (
    <table class="card rows runs">
      <thead>
        <tr>
          <th class="medium">State</th>
          <th>Run</th>
          <th class="tools">Tools</th>
          <th class="narrow number">Cost</th>
          <th class="narrow number">Created</th>
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <RunRow key={run.invocation_id} run={run} />
        ))}
      </tbody>
    </table>
  );
}

function RunRow({ run }: { run: RunSummary }): VNode {
  return (
    <tr>
      <td class="at-state">
        <RunState run={run} />
      </td>
      <td class="at-name">
        <p class="summary">
          <a class="row-link" href={runLink(run.invocation_id)} data-item>
            <Text>{run.agent}</Text>
          </a>{" "}
          <Text>{run.summary ?? (run.pruned_at ? "(pruned)" : "")}</Text>
        </p>
        <p class="hint">
          <code>{run.invocation_id.slice(0, 8)}</code> ·{" "}
          <Text>{[...new Set([run.route, run.caller])].join(" · ")}</Text>
        </p>
      </td>
      <td class="at-reason">
        {run.reason && <code title={REASONS.get(run.reason)}>{run.reason} </code>}
        {run.tools.length > 0 && <ToolUses tools={run.tools} />}
      </td>
      <td class="at-link number quiet">
        {run.cost_usd ? formatDollars(run.cost_usd) : null}
        {run.tokens > 0 && <p class="hint wide-only">{formatCount(run.tokens)} tokens</p>}
      </td>
      <td class="at-time number quiet">
        <Time at={run.created_at} />
        {run.settled_at && (
          <p class="hint wide-only">
            took {formatDuration(Date.parse(run.settled_at) - Date.parse(run.created_at))}
          </p>
        )}
      </td>
    </tr>
  );
}

function NoRuns({ filters }: { filters: Parameters }): VNode {
  if (filters.q) {
    return (
      <Empty icon="search" title="No run matches">
        Search takes a key or its first eight characters, the id of a request, run or approval, a fact's whole
        value or a thread's key. A request that was refused before it claimed its key has no run. For a
        webhook that was ignored or refused,{" "}
        <a href={linkTo("deliveries", { q: filters.q })}>search the deliveries</a>.
      </Empty>
    );
  }
  return Object.values(filters).some(Boolean) ? (
    <Empty icon="search" title="No run matches">
      <a href={linkTo("runs")}>Clear the filters</a> to see every run.
    </Empty>
  ) : (
    <Empty icon="play" title="No runs yet">
      Each call, webhook and schedule appears here as it arrives. <a href={linkTo("agents")}>Agents</a> lists
      the paths that start one.
    </Empty>
  );
}
