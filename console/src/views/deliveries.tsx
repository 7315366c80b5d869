import type { VNode } from "preact";
import type { Delivery, OutboxState } from "../../../src/protocol/operator-records.ts";
import { DELIVERY_STATUSES } from "../../../src/protocol/states.ts";
import { useAgents } from "../api/use-agents.ts";
import { useLive } from "../api/use-live.ts";
import { plural } from "../format.ts";
import { linkTo, runLink, withQuery } from "../route.ts";
import { State } from "../ui/badge.tsx";
import { Filters, filtersOf, Pager } from "../ui/filters.tsx";
import { Heading } from "../ui/heading.tsx";
import { Empty, Loaded } from "../ui/loaded.tsx";
import { Text } from "../ui/text.tsx";
import { Time } from "../ui/time.tsx";
import { PausedAgents } from "./control/pause.tsx";

export function DeliveriesView({ query }: { query: URLSearchParams }): VNode {
  const filters = filtersOf(query, ["q", "route", "status"]);
  const cursor = query.get("cursor");
  const deliveries = useLive<Delivery[]>(withQuery("deliveries", { ...filters, cursor }));
  const hooks = (useAgents().value ?? [])
    .flatMap(({ routes }) => routes)
    .filter(({ kind }) => kind === "hook");
  const choices = [
    { parameter: "route", label: "Hook", options: hooks.map(({ route }) => route) },
    { parameter: "status", label: "Status", options: DELIVERY_STATUSES },
  ];
  const isFiltered = Object.values(filters).some(Boolean);
  return (
    <>
      <Heading
        title="Deliveries"
        lead="Webhooks and what became of each, newest first. Of those refused, a hook keeps the last 100 for each cause."
      />
      <PausedAgents />
      <StuckMessages />
      <Filters
        view="deliveries"
        filters={filters}
        placeholder="Key, request_id or the sender's id"
        choices={choices}
      />
      <Loaded live={deliveries}>
        {(page) =>
          page.length > 0 ? (
            <DeliveryTable deliveries={page} />
          ) : (
            <NoDeliveries isFiltered={isFiltered} hasHooks={hooks.length > 0} />
          )
        }
      </Loaded>
      <Pager view="deliveries" filters={filters} cursor={cursor} nextCursor={deliveries.nextCursor} />
    </>
  );
}

function DeliveryTable({ deliveries }: { deliveries: Delivery[] }): VNode {
  return (
    <table class="card rows deliveries">
      <thead>
        <tr>
          <th class="medium">Status</th>
          <th class="hook">Hook and event</th>
          <th class="ids">Sender's id and request</th>
          <th>Reason</th>
          <th class="narrow">Run</th>
          <th class="narrow number">Received</th>
        </tr>
      </thead>
      <tbody>
        {deliveries.map((delivery) => (
          <DeliveryRow key={delivery.id} delivery={delivery} />
        ))}
      </tbody>
    </table>
  );
}

function DeliveryRow({ delivery }: { delivery: Delivery }): VNode {
  const { status, route, code, event, delivery_id, request_id, reason, invocation_id: key } = delivery;
  return (
    <tr>
      <td class="at-state">
        <State of={status} />
      </td>
      <td class="at-name">
        <Text>{route}</Text>
        {event && (
          <div class="quiet">
            <Text>{event}</Text>
          </div>
        )}
      </td>
      <td class="at-detail quiet">
        {delivery_id && (
          <div>
            <code>
              <Text>{delivery_id}</Text>
            </code>
            {code && <small> (claimed)</small>}
          </div>
        )}
        <code class="request-id" title={request_id}>
          {request_id}
        </code>
      </td>
      <td class="at-reason">
        {code && <code>{code}</code>}
        {reason && (
          <div>
            <Text>{reason}</Text>
          </div>
        )}
      </td>
      <td class="at-link">
        {key && (
          <a href={runLink(key)} aria-label={`Run ${key.slice(0, 8)}`} data-item>
            <code>{key.slice(0, 8)}</code>
          </a>
        )}
      </td>
      <td class="at-time number quiet">
        <Time at={delivery.received_at} />
      </td>
    </tr>
  );
}

function NoDeliveries({ isFiltered, hasHooks }: { isFiltered: boolean; hasHooks: boolean }): VNode {
  if (isFiltered) {
    return (
      <Empty icon="search" title="No delivery matches">
        <a href={linkTo("deliveries")}>Clear the search and filters</a> to see every delivery.
      </Empty>
    );
  }
  return hasHooks ? (
    <Empty icon="enter" title="No deliveries yet">
      Nothing has reached a hook. Check that the sender has the path that{" "}
      <a href={linkTo("agents")}>Agents</a> lists for it.
    </Empty>
  ) : (
    <Empty icon="enter" title="No deliveries yet">
      Declare a hook under <code>[[hooks]]</code> in <code>sekisho.toml</code>, and point a sender at its
      path.
    </Empty>
  );
}

/** What Sekisho itself is failing to deliver. */
function StuckMessages(): VNode {
  const outboxes = useLive<OutboxState[]>("outbox", () => 10_000).value ?? [];
  const stuck = outboxes.filter(
    ({ pending, configured, last_error }) => pending > 0 && (last_error || !configured),
  );
  return (
    <>
      {stuck.map(({ destination, pending, configured, last_error }) => (
        <div key={destination} class="note warn">
          <strong>
            {plural(pending, "outgoing message")} waiting for <Text>{destination}</Text>
          </strong>
          <p>
            <Text>{(configured && last_error) || "The settings no longer give it a URL."}</Text>
          </p>
        </div>
      ))}
    </>
  );
}
