import { deliveryOf } from "../admin/views.ts";
import { type CommonOptions, printJson, printTable } from "./output.ts";
import { readPages } from "./pages.ts";
import { withStorage } from "./with-storage.ts";

interface ListOptions extends CommonOptions {
  status?: string;
  route?: string;
  search?: string;
  limit: number;
}

export async function list(options: ListOptions): Promise<number> {
  const { status, route, search, limit } = options;
  const found = await withStorage(options.project, ({ store }) =>
    readPages((page) => store.listDeliveries({ status, route, q: search?.trim(), ...page }), limit),
  );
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
