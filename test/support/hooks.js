import { send } from "./http.js";
import { SENDER_SECRET, signedDelivery } from "./senders.js";
import { until } from "./until.js";

/** The settings of a hook that listens at `/hooks/<name>`. */
export function hook(name, provider, settings = {}) {
  return { name, path: `/hooks/${name}`, provider, secret: SENDER_SECRET, ...settings };
}

/** Sends `{ method, headers, body, search }` to the hook `name`. */
export function post(server, name, { search = "", method = "POST", headers, body }) {
  const usual = { "content-type": "application/json" };
  return send(`${server.url}/hooks/${name}${search}`, { method, headers: { ...usual, ...headers }, body });
}

/** Signs a payload as `provider` does, and sends it to the hook `name`. */
export function deliver(server, name, provider, payload, options) {
  return post(server, name, signedDelivery(provider, payload, options));
}

/** Every page of one of the operator API's lists, oldest first. */
export async function listed(server, list, query = {}) {
  const items = [];
  for (let page = {}; page; ) {
    const search = new URLSearchParams({ ...query, ...page, limit: 200 });
    const { status, body, headers, text } = await server.api(`/api/v1/${list}?${search}`);
    if (status !== 200) throw new Error(text);
    items.push(...body);
    page = headers["x-next-cursor"] && { cursor: headers["x-next-cursor"] };
  }
  return items.reverse();
}

export const deliveriesTo = (server, name) => listed(server, "deliveries", { route: `hook:${name}` });
export const runsOf = (server, name) => listed(server, "invocations", { route: `hook:${name}` });

/** The operator's view of a run, once it has settled. */
export function settledRun(server, key) {
  return until(async () => {
    const { status, body, text } = await server.api(`/api/v1/invocations/${key}`);
    if (status !== 200) throw new Error(text);
    return body.settled_at && body;
  });
}

/** Resolves once no run is queued or running. */
export function drained(server, timeout) {
  const isEmpty = async (state) =>
    (await server.api(`/api/v1/invocations?state=${state}&limit=1`)).body.length === 0;
  return until(
    async () => (await isEmpty("queued")) && (await isEmpty("running")) && isEmpty("queued"),
    timeout,
  );
}

/** The payload in the user message of a hook's run. */
export function eventIn({ user }) {
  return JSON.parse(user.slice(user.indexOf("\n")).split("\n\nThe request had these headers")[0]);
}

export const outcomesOf = (run) => run.result.tool_runs.map(({ outcome }) => outcome);
