import { createInterface } from "node:readline";
import { request } from "undici";
import { TOKEN } from "./project.js";

/** Reads a run's event stream into `events`. `ended` resolves when the stream is over, however it ended. */
export async function openEvents(url, key, { headers, dispatcher } = {}) {
  const {
    statusCode: status,
    body,
    headers: given,
  } = await request(`${url}/invocations/${key}/events`, {
    headers: { authorization: `Bearer ${TOKEN}`, ...headers },
    dispatcher,
  });
  const events = [];
  let fields = {};
  createInterface({ input: body })
    .on("error", () => {})
    .on("line", (line) => {
      const [, name, value] = /^(\w+): (.*)$/.exec(line) ?? [];
      if (name) fields[name] = value;
      if (line !== "") return;
      if (fields.event)
        events.push({ id: Number(fields.id), event: fields.event, data: JSON.parse(fields.data) });
      fields = {};
    });
  const ended = new Promise((resolve) => body.on("error", () => {}).on("close", () => resolve(events)));
  return { status, headers: given, events, ended, hangUp: () => body.destroy() };
}

/** Each event's name, with a tool's outcome or an approval's state. */
export const namesOf = (events) =>
  events.map(({ event, data }) =>
    data.name ? `${event} ${data.name} ${data.outcome ?? data.state}` : event,
  );
