import type { Host } from "../lifecycle/host.ts";
import type { WebhookDestination } from "../project/project.ts";
import { signStandardWebhook } from "../senders/standard-webhooks.ts";
import type { MessageRow } from "../store/records.ts";
import { postJson, retryAfterMsOf, type Sent } from "./sending.ts";

export async function sendWebhook(
  host: Host,
  { id, body }: MessageRow,
  { url, secret }: WebhookDestination,
): Promise<Sent> {
  const timestampSeconds = Math.floor(host.clock.now() / 1000);
  const headers = signStandardWebhook({ id, body, secret, timestampSeconds });
  const result = await postJson(host, { url, headers, body });
  if (result.kind !== "response") return { error: result.detail };
  if (result.status < 200 || result.status >= 300)
    return { error: `The destination answered ${result.status}.`, retryAfterMs: retryAfterMsOf(result) };
  await host.storage.store.markDelivered(id);
  return {};
}
