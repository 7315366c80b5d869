import { newOrderedId } from "../protocol/ids.ts";
import { stringifyJson } from "../protocol/json.ts";
import type { NewMessage } from "../store/records.ts";
import type { Machinery } from "./machinery.ts";

/** A message for the outbox. Where the project has no such destination, only a topic's message is kept. */
export function messageFor(
  { deployments, clock }: Machinery,
  destination: string,
  type: string,
  data: object,
  topic?: string,
): NewMessage | undefined {
  const isDelivered = deployments.project.destinations.has(destination);
  if (!isDelivered && topic === undefined) return undefined;
  return {
    id: `msg_${newOrderedId()}`,
    topic: topic ?? null,
    destination: isDelivered ? destination : null,
    body: stringifyJson({ type, timestamp: new Date(clock.now()).toISOString(), data }),
  };
}
