import type { Place } from "./findings.ts";
import type { SlackDestination } from "./project.ts";
import type { Loading } from "./site.ts";

/** `[approvals.slack]`. Undefined where it is not set, or a secret of it is at fault. */
export async function loadSlack(
  { site, secrets, findings, placeOf }: Loading,
  hookPaths: readonly string[],
): Promise<SlackDestination | undefined> {
  const { approvals, http, operators } = site.settings;
  if (!approvals.slack) return undefined;
  const { path, channel, bot_token, signing_secret, api_url } = approvals.slack;
  const place = (...key: string[]): Place => placeOf(["approvals", "slack", ...key]);
  const callPaths = [http.path, ...http.routing_rules.map((rule) => rule.path_prefix)];
  if (hookPaths.includes(path) || callPaths.includes(path)) {
    const holder = hookPaths.includes(path) ? "a hook" : "[http]";
    findings.error(
      place("path"),
      "duplicate_hook",
      `The path ${path} is taken by ${holder}. Choose another.`,
    );
  }
  if (!Object.values(operators).some(({ slack }) => slack)) {
    const message =
      "No operator has a Slack ID, so every click will be refused. Set slack under [operators.NAME].";
    findings.warn(place(), "no_slack_operator", message);
  }
  const botToken = await secrets.resolveToken(bot_token, () => place("bot_token"));
  const signingSecret = await secrets.resolve(signing_secret, () => place("signing_secret"));
  if (botToken === undefined || signingSecret === undefined) return undefined;
  return { kind: "slack", apiUrl: api_url.replace(/\/+$/, ""), channel, botToken, signingSecret };
}
