import { expect, test } from "vitest";
import { namesOf, openEvents } from "../support/events.js";
import { send } from "../support/http.js";
import { startService } from "../support/peers.js";
import { CURL, describeWith } from "../support/programs.js";
import { until } from "../support/until.js";
import { call, openExample, pendingApprovals } from "./support.js";

const SECRETS = {
  PAYMENTS_TOKEN: "payments-token-for-tests",
  PLATFORM_TOKEN: "platform-token-for-tests",
  DUTY_TOKEN: "duty-token-for-tests",
  TOOLCLAD_SECRET_TRACKER: "tracker-token-for-tests",
};
const as = (name) => ({ authorization: `Bearer ${SECRETS[`${name.toUpperCase()}_TOKEN`]}` });
const KNOWN = { kind: "bug", severity: "high", known_issue: 212, summary: "It charged twice." };
const OUTAGE = { kind: "bug", severity: "critical", known_issue: null, summary: "An outage." };
const answer = (value) => ({ text: JSON.stringify(value) });

const script = ({ user, turn }) =>
  (user.includes("Charged twice")
    ? [call("search_issues", { words: "pay & charge" }), answer({ ...KNOWN, severity: "bad" }), answer(KNOWN)]
    : [call("page_on_call", { message: "All is down." }), answer(OUTAGE)])[turn];

describeWith(CURL, "the triage API", () => {
  test("gives each team typed answers, progress and cancel, and pages only once approved", async () => {
    const tracker = await startService(({ method, headers }) => {
      if (headers.authorization !== `Bearer ${SECRETS.TOOLCLAD_SECRET_TRACKER}`) return { status: 401 };
      return method === "GET" ? { body: [{ id: 212 }] } : { status: 201 };
    });
    const { server, terminal, block, tryAgain } = await openExample("triage-api", {
      script,
      secrets: SECRETS,
      origins: { "https://tracker.example.com": tracker.url },
    });

    const { stdout } = await terminal.run(block("curl"));
    const events = Array.from(stdout.matchAll(/^event: (\w+)$/gm), ([, name]) => name);
    expect(events).toEqual(["queued", "started", "model", "tool", "model", "model", "settled"]);
    expect(JSON.parse(stdout.split("data: ").at(-1)).response).toEqual(KNOWN);

    const ticket = { subject: "Down", body: "Nothing loads." };
    const submit = (body, options) => server.call(body, { headers: as("platform"), ...options });
    const invalid = await submit({ body: 7 });
    expect(invalid.body.code).toBe("validation_failed");
    expect(invalid.body.errors).toHaveLength(2);

    const page = async () => {
      const { key } = await submit(ticket, { detached: true });
      const stream = await openEvents(server.url, key, { headers: as("platform") });
      await until(() => namesOf(stream.events).includes("approval page_on_call pending"));
      return { key, ended: stream.ended };
    };
    const cancelled = await page();
    const cancelAs = (team) =>
      send(`${server.url}/invocations/${cancelled.key}`, { method: "DELETE", headers: as(team) });
    expect((await cancelAs("payments")).body.code).toBe("conflict");
    expect((await cancelAs("platform")).status).toBe(202);
    expect((await cancelled.ended).at(-1).data).toMatchObject({ reason: "cancelled", effects: "none" });
    expect(await pendingApprovals(server)).toEqual([]);

    const approved = await page();
    const [{ id }] = await pendingApprovals(server);
    await server.api(`/api/v1/approvals/${id}/approve`, { body: {}, headers: as("duty") });
    expect((await approved.ended).at(-1).data).toMatchObject({ response: OUTAGE, effects: "applied" });
    await tryAgain(approved.key);
    expect(tracker.requests.map(({ method, url, body }) => [method, url, body && JSON.parse(body)])).toEqual([
      ["GET", "/teams/payments/issues?q=pay%20%26%20charge", ""],
      ["POST", "/teams/platform/pages", { message: "All is down." }],
    ]);
  });
});
