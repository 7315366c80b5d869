import { deliveryOf } from "../admin/views.ts";
import { type CommonOptions, printJson, printTable } from "./output.ts";
import { withStorage } from "./with-storage.ts";

interface ListOptions extends CommonOptions {
  status?: string;
  route?: string;
  search?: string;
  limit: number;
}

const PAGE_SIZE = 200;

export async function list(options: ListOptions): Promise<number> {
  const { status, route, search, limit } = options;
  const found = await withStorage(options.project, async ({ store }) => {
    const query = { status, route, q: search?.trim(), limit: PAGE_SIZE };
    const rows = await store.listDeliveries(query);
    for (let page = rows; page.length === PAGE_SIZE && rows.length <= limit; rows.push(...page))
      page = await store.listDeliveries({ ...query, cursor: rows.at(-1)?.id });
    return rows;
  });
  const deliveries = found.slice(0, limit).map(deliveryOf);
  if (options.json) printJson(deliveries);
  else if (deliveries.length === 0) console.log("No delivery matches.");
  else {
    printTable(
      ["RECEIVED", "ROUTE", "STATUS", "EVENT", "SENDER'S ID", "REQUEST", "RUN OR REASON"],
      deliveries.map((delivery) => [
        delivery.received_at,
        delivery.route,
        delivery.code ? `refused: ${delivery.code}` : delivery.status,
        delivery.event ?? "",
        delivery.delivery_id ?? "",
        delivery.request_id,
        delivery.invocation_id ?? delivery.reason ?? "",
      ]),
    );
  }
  if (found.length > limit) console.error(`These are the newest ${limit}. Raise --limit to see more.`);
  return 0;
}
