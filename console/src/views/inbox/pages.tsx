// One of the inbox's lists in full, a page at a time.
import type { VNode } from "preact";
import { FAILURE_REASONS } from "../../../../src/problems/failure-reasons.ts";
import type { InboxList } from "../../../../src/protocol/inbox.ts";
import type { RunSummary, WaitingApproval } from "../../../../src/protocol/operator.ts";
import { useAgents } from "../../api/use-agents.ts";
import { useLive } from "../../api/use-live.ts";
import { linkTo, type Parameters, withQuery } from "../../route.ts";
import { type Choice, Filters, filtersOf, Pager } from "../../ui/filters.tsx";
import { Empty, Loaded } from "../../ui/loaded.tsx";
import { ApprovalCard } from "./approval.tsx";
import { RunList } from "./run-list.tsx";

const APPROVALS_ON_A_PAGE = "20";

export function ApprovalPages({ query }: { query: URLSearchParams }): VNode {
  return (
    <Pages<WaitingApproval>
      list="approvals"
      path="inbox/approvals"
      fixed={{ limit: APPROVALS_ON_A_PAGE }}
      query={query}
      placeholder="Words in the call, a fact, a key or an id"
      choices={[]}
      show={(page) => (
        <div class="work">
          <ApprovalCards approvals={page} />
        </div>
      )}
    />
  );
}

export function ApprovalCards({ approvals }: { approvals: WaitingApproval[] }): VNode {
  return (
    <>
      {approvals.map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} run={approval.run} />
      ))}
    </>
  );
}

export function RunPages({ list, query }: { list: InboxList; query: URLSearchParams }): VNode {
  const reasons = { parameter: "reason", label: "Reason", options: Object.keys(FAILURE_REASONS).sort() };
  return (
    <Pages<RunSummary>
      list={list}
      path="inbox/runs"
      fixed={{ list }}
      query={query}
      choices={list === "failed" ? [reasons] : []}
      show={(page) => <RunList runs={page} />}
    />
  );
}

interface PagesProps<Item> {
  list: string;
  path: string;
  /** What the API is asked beside the filters. */
  fixed: Parameters;
  query: URLSearchParams;
  /** Without one, the list has no search. */
  placeholder?: string;
  choices: Choice[];
  show(page: Item[]): VNode;
}

function Pages<Item>({ list, path, fixed, query, placeholder, show, ...more }: PagesProps<Item>): VNode {
  const agents = (useAgents().value ?? []).map(({ name }) => name);
  const choices = [{ parameter: "agent", label: "Agent", options: agents }, ...more.choices];
  const filters = filtersOf(query, [
    ...(placeholder ? ["q"] : []),
    ...choices.map(({ parameter }) => parameter),
  ]);
  const cursor = query.get("cursor");
  const live = useLive<Item[]>(withQuery(path, { ...fixed, ...filters, cursor }));
  const empty =
    cursor || Object.values(filters).some(Boolean) ? (
      <Empty icon="search" title={cursor ? "Nothing is left on this page" : "Nothing here matches"}>
        <a href={linkTo("inbox", { list })}>See the whole list</a>. What has been dealt with is among{" "}
        <a href={linkTo("runs", { q: filters.q })}>the runs</a>.
      </Empty>
    ) : (
      <Empty icon="check" title="This list is clear">
        <a href={linkTo("inbox")}>See what else waits</a>.
      </Empty>
    );
  return (
    <>
      <Filters view="inbox" kept={{ list }} filters={filters} placeholder={placeholder} choices={choices} />
      <Loaded live={live}>{(page) => (page.length > 0 ? show(page) : empty)}</Loaded>
      <Pager
        view="inbox"
        filters={{ list, ...filters }}
        cursor={cursor}
        nextCursor={live.nextCursor}
        labels={["First page", "Next page"]}
      />
    </>
  );
}
