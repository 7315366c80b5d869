import { type HookSettings, signsId } from "./settings.ts";

const GITHUB_DISPATCHES = ["repository_dispatch", "workflow_dispatch"];

/**
 * A warning where two real events can have one signed body. The second looks just like a replay of the first
 * under a new id, so only the operator can choose between them.
 */
export function repeatedBodyWarning(settings: HookSettings): string | undefined {
  const risk = settings.dedupe ? undefined : riskOf(settings);
  if (!risk) return undefined;
  return `${risk}, or set dedupe in [[hooks]]: "id" runs both and lets a captured request be replayed, and "id_and_body" keeps things as they are.`;
}

function riskOf(settings: HookSettings): string | undefined {
  const lost = "and the second is then dropped as a replay";
  switch (settings.provider) {
    case "github": {
      const events = admitted(settings, /^x-github-event$/i) ?? GITHUB_DISPATCHES;
      if (!events.some((event) => GITHUB_DISPATCHES.includes(event))) return undefined;
      return `Two of GitHub's repository_dispatch or workflow_dispatch events can have one body, ${lost}. Put a unique value in each, filter them out by X-GitHub-Event`;
    }
    case "shopify":
      if (admitted(settings, /^(x-)?shopify-topic$/i)?.length === 1) return undefined;
      return `Shopify can send one body under two topics, such as orders/create and orders/paid, ${lost}. Give each topic its own hook with a filter on X-Shopify-Topic`;
    case "custom":
      if (!settings.id_header || signsId(settings) || settings.timestamp_header) return undefined;
      return `Two events with different ids can have one body, ${lost}. Have the sender sign {id}`;
    default:
      return undefined;
  }
}

/** The values of a header that a filter lets through, where one names it. */
function admitted({ filter = [] }: HookSettings, header: RegExp): string[] | undefined {
  return filter.find(({ header_equals }) => header.test(header_equals?.[0] ?? ""))?.header_equals?.[1];
}
