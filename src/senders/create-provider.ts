import type { Provider, ProviderFactory, SetupFault } from "./provider.ts";
import { alertmanager } from "./providers/alertmanager.ts";
import { custom } from "./providers/custom.ts";
import { github } from "./providers/github.ts";
import { gitlab } from "./providers/gitlab.ts";
import { grafana } from "./providers/grafana.ts";
import { linear } from "./providers/linear.ts";
import { pagerduty } from "./providers/pagerduty.ts";
import { sentry } from "./providers/sentry.ts";
import { shopify } from "./providers/shopify.ts";
import { slack } from "./providers/slack.ts";
import { standard } from "./providers/standard.ts";
import { stripe } from "./providers/stripe.ts";
import { twilio } from "./providers/twilio.ts";
import type { ProviderName, SignatureSettings } from "./settings.ts";

const FACTORIES: Record<ProviderName, ProviderFactory> = {
  alertmanager,
  custom,
  github,
  gitlab,
  grafana,
  linear,
  pagerduty,
  sentry,
  shopify,
  slack,
  standard,
  stripe,
  twilio,
};

export function createProvider(
  settings: SignatureSettings,
  secrets: string[],
  knowsReplays = false,
): Provider | SetupFault {
  if (secrets.length === 0 || secrets.some((secret) => secret.trim() === "")) {
    return {
      ok: false,
      message: "The secret is empty, so anyone could sign a request. Set it to the sender's secret.",
    };
  }
  // A secret that was stored from a file or by `echo` ends in a newline that the sender does not have.
  const spellings = new Set(secrets.flatMap((secret) => [secret.trim(), secret]));
  return FACTORIES[settings.provider]([...spellings], settings, knowsReplays);
}
