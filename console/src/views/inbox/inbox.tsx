import type { VNode } from "preact";
import type { InboxList } from "../../../../src/protocol/inbox.ts";
import type { Inbox } from "../../../../src/protocol/operator.ts";
import type { Live } from "../../api/use-live.ts";
import { formatCount } from "../../format.ts";
import { linkTo } from "../../route.ts";
import { Heading } from "../../ui/heading.tsx";
import { Empty, Loaded } from "../../ui/loaded.tsx";
import { PausedAgents } from "../control/pause.tsx";
import { AlertNote } from "./alert.tsx";
import { ApprovalCards, ApprovalPages, RunPages } from "./pages.tsx";
import { RunList } from "./run-list.tsx";

/** Few, so that a long list hides none of the others. */
export const OVERVIEW_LENGTH = 5;

type List = InboxList | "approvals";

const LISTS: { list: List; tab: string; title: string; lead: string }[] = [
  {
    list: "approvals",
    tab: "Approvals",
    title: "Approvals",
    lead: "Calls that wait for a person, the soonest to expire first.",
  },
  {
    list: "unresolved",
    tab: "Unresolved",
    title: "Unresolved runs",
    lead: "Runs with an effect in doubt, oldest first.",
  },
  {
    list: "approved_then_failed",
    tab: "Approved, then failed",
    title: "Approved calls that failed",
    lead: "Runs in which a person approved a call that then failed or was denied, oldest first.",
  },
  {
    list: "failed",
    tab: "Failed",
    title: "Failed detached runs",
    lead: "Failed runs that no caller was waiting for, oldest first.",
  },
];

export function InboxView({ live, query }: { live: Live<Inbox>; query: URLSearchParams }): VNode {
  const shown = LISTS.find(({ list }) => list === query.get("list"));
  const counts = live.value?.counts;
  return (
    <>
      <Heading title="Inbox" lead={shown?.lead ?? "What waits for a person."} />
      <nav class="segments inbox-lists" aria-label="Lists">
        <a href={linkTo("inbox")} aria-current={shown ? undefined : "page"}>
          Overview
        </a>
        {LISTS.map(({ list, tab }) => (
          <a href={linkTo("inbox", { list })} aria-current={list === shown?.list ? "page" : undefined}>
            {tab} <span class="quiet">{counts && formatCount(counts[list])}</span>
          </a>
        ))}
      </nav>
      <PausedAgents />
      {!shown && <Loaded live={live}>{(inbox) => <Overview inbox={inbox} />}</Loaded>}
      {shown?.list === "approvals" && <ApprovalPages query={query} />}
      {shown && shown.list !== "approvals" && <RunPages key={shown.list} list={shown.list} query={query} />}
    </>
  );
}

function Overview({ inbox }: { inbox: Inbox }): VNode {
  const { counts, alerts, approvals } = inbox;
  if (Object.values(counts).every((count) => count === 0)) {
    return (
      <Empty icon="check" title="Nothing needs you">
        Calls that ask for approval, runs that failed or are in doubt, refused credentials and deliveries, and
        stuck messages appear here as they happen.
      </Empty>
    );
  }
  return (
    <>
      {alerts.length > 0 && (
        <section class="work" aria-label="Alerts">
          {alerts.map((alert) => (
            <AlertNote key={alert.id} alert={alert} />
          ))}
        </section>
      )}
      {LISTS.filter(({ list }) => inbox[list].length > 0).map(({ list, title }) => (
        <section key={list} class="work" aria-label={title}>
          <div class="heading">
            <h2>
              {title} <span class="quiet">{formatCount(counts[list])}</span>
            </h2>
            {counts[list] > inbox[list].length && (
              <a href={linkTo("inbox", { list })}>See all {formatCount(counts[list])}</a>
            )}
          </div>
          {list === "approvals" ? <ApprovalCards approvals={approvals} /> : <RunList runs={inbox[list]} />}
        </section>
      ))}
    </>
  );
}
