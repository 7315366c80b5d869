import type { VNode } from "preact";
import type { Delivery, OutboxState } from "../../../src/protocol/operator-records.ts";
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

const STATUSES: Delivery["status"][] = ["accepted", "coalesced", "duplicate", "ignored"];

export function DeliveriesView({ query }: { query: URLSearchParams }): VNode {
  const filters = filtersOf(query, ["q", "route", "status"]);
  const cursor = query.get("cursor");
  const deliveries = useLive<Delivery[]>(withQuery("deliveries", { ...filters, cursor }));
  const hooks = (useAgents().value ?? [])
    .flatMap(({ routes }) => routes)
    .filter(({ kind }) => kind === "hook");
  const choices = [
    { parameter: "route", label: "Hook", options: hooks.map(({ route }) => route) },
    { parameter: "status", label: "Status", options: STATUSES },
  ];
  const isFiltered = Object.values(filters).some(Boolean);
  return (
    <>
      <Heading title="Deliveries" lead="Every verified webhook and what became of it, newest first." />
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
          page.length > 0 ? <DeliveryTable deliveries={page} /> : <NoDeliveries isFiltered={isFiltered} />
        }
      </Loaded>
      <Pager view="deliveries" filters={filters} cursor={cursor} nextCursor={deliveries.nextCursor} />
    </>
  );
}

function DeliveryTable({ deliveries }: { deliveries: Delivery[] }): VNode {
  return (
    <table class="card rows">
      <thead>
        <tr>
          <th class="medium">Status</th>
          <th>Hook</th>
          <th>Sender's id</th>
          <th class="broad">Reason</th>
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
  const { status, route, delivery_id, request_id, reason, invocation_id: key } = delivery;
  return (
    <tr>
      <td class="at-state">
        <State of={status} />
      </td>
      <td class="at-name">
        <Text>{route}</Text>
      </td>
      <td class="at-detail quiet" title={`request_id ${request_id}`}>
        <code>{delivery_id && <Text>{delivery_id}</Text>}</code>
      </td>
      <td class="at-reason">{reason && <Text>{reason}</Text>}</td>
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

function NoDeliveries({ isFiltered }: { isFiltered: boolean }): VNode {
  return isFiltered ? (
    <Empty icon="search" title="No delivery matches">
      A webhook that failed verification is not stored, and has only a line in the server's log.{" "}
      <a href={linkTo("deliveries")}>Clear the search and filters</a> to see every delivery.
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
