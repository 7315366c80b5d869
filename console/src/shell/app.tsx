import type { VNode } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import type { Inbox } from "../../../src/protocol/operator.ts";
import { hasRole, type Operator } from "../../../src/protocol/roles.ts";
import { SignedIn } from "../api/operator.ts";
import { session } from "../api/session.ts";
import { signOut } from "../api/sign-in.ts";
import { type Live, refreshAll, useLive } from "../api/use-live.ts";
import { useCell } from "../cell.ts";
import { linkTo, type Route, route } from "../route.ts";
import { Empty, Loaded } from "../ui/loaded.tsx";
import { Text } from "../ui/text.tsx";
import { AgentsView } from "../views/agents.tsx";
import { ChartsView } from "../views/charts/charts.tsx";
import { SessionView, ThreadView } from "../views/conversation.tsx";
import { CostsView } from "../views/costs.tsx";
import { DeliveriesView } from "../views/deliveries.tsx";
import { InboxView, OVERVIEW_LENGTH } from "../views/inbox/inbox.tsx";
import { ReconcileView } from "../views/inbox/reconcile.tsx";
import { RunView } from "../views/run/run.tsx";
import { RunsView } from "../views/runs.tsx";
import { Dialogs } from "./dialogs.tsx";
import { Header, VIEWS } from "./header.tsx";
import { Notice } from "./notice.tsx";
import { SignIn } from "./sign-in.tsx";

const UNLISTED_VIEWS = new Map([
  ["threads", "Thread"],
  ["sessions", "Session"],
]);

export function App(): VNode {
  const { credential, refusal } = useCell(session);
  return credential === null ? <SignIn refusal={refusal} /> : <Admitted key={JSON.stringify(credential)} />;
}

/** A reload can change someone's roles, so they are read again and again. */
function Admitted(): VNode {
  const me = useLive<Operator>("me", () => 5000);
  if (me.value && hasRole(me.value, "viewer")) {
    return (
      <SignedIn.Provider value={me.value}>
        <Console />
      </SignedIn.Provider>
    );
  }
  return (
    <div class="sign-in">
      <div class="stack">
        <Loaded live={me}>
          {({ name }) => (
            <Empty icon="shield" title="You have no role here">
              <Text>{name}</Text> needs the role viewer, approver or admin. Ask whoever keeps the settings.
            </Empty>
          )}
        </Loaded>
        {(me.value || me.trouble) && (
          <button type="button" class="button" onClick={signOut}>
            Sign out
          </button>
        )}
      </div>
    </div>
  );
}

function Console(): VNode {
  const at = useCell(route);
  const inbox = useLive<Inbox>(`inbox?limit=${OVERVIEW_LENGTH}`);
  const main = useRef<HTMLElement>(null);
  const waiting = inbox.value?.total ?? 0;
  const isLost = inbox.trouble !== undefined;

  // A view that reads seldom must not go on looking live.
  useEffect(() => {
    if (isLost) refreshAll();
  }, [isLost]);
  useEffect(() => {
    const flag = isLost ? "(not live) " : waiting > 0 ? `(${waiting}) ` : "";
    document.title = `${flag}${VIEWS.get(at.view) ?? UNLISTED_VIEWS.get(at.view) ?? "Not found"} · Sekisho`;
  }, [isLost, waiting, at.view]);
  useLayoutEffect(() => {
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
  }, [at.view, at.id]);

  return (
    <>
      <Header view={at.view} waiting={waiting} live={inbox} />
      <main ref={main} class="page stack" tabIndex={-1}>
        <Page key={`${at.view}/${at.id}`} at={at} inbox={inbox} />
      </main>
      <Dialogs />
      <Notice />
    </>
  );
}

function Page({ at: { view, id, query }, inbox }: { at: Route; inbox: Live<Inbox> }): VNode {
  const [fault] = useErrorBoundary((error) => console.error(error));
  if (fault) {
    return (
      <Empty icon="alert" title="The console could not show this">
        Reload the page, since the server may have been upgraded. The browser's own console has the error.
      </Empty>
    );
  }
  switch (view) {
    case "inbox":
      return id ? <ReconcileView id={id} /> : <InboxView live={inbox} query={query} />;
    case "runs":
      return id ? <RunView id={id} /> : <RunsView query={query} />;
    case "sessions":
      return id ? <SessionView id={id} query={query} /> : <RunsView query={query} />;
    case "threads":
      return id ? <ThreadView id={id} query={query} /> : <RunsView query={query} />;
    case "deliveries":
      return <DeliveriesView query={query} />;
    case "charts":
      return <ChartsView query={query} />;
    case "costs":
      return <CostsView query={query} />;
    case "agents":
      return <AgentsView />;
    default:
      return (
        <Empty icon="search" title="No such page">
          Check the link, or go to <a href={linkTo("inbox")}>the inbox</a>.
        </Empty>
      );
  }
}
