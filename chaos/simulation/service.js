// The tools' service and the messages' receiver. The ledger takes every request as an effect, repeats included.
import { SERVICE_URL } from "./project.js";

const response = (status, body) => ({
  kind: "response",
  status,
  headers: { "content-type": "application/json" },
  body: Buffer.from(JSON.stringify(body)),
  truncated: false,
});

export class Service {
  #world;

  constructor(world) {
    this.#world = world;
  }

  egressFor(node) {
    return { send: (request) => this.#send(node, request), close: async () => {} };
  }

  async #send(node, { url, headers, body, signal }) {
    const { faults, jobs, chance, timeline } = this.#world;
    const tool = url.slice(`${SERVICE_URL}/`.length);
    const isMessage = tool === "messages";
    const sent = JSON.parse(body);
    const job = jobs.get(isMessage ? sent.data.message : sent.job);
    const stoppedBy = tool === job.write ? this.#signalAgainst(job, node) : undefined;
    const serve = () => {
      if (isMessage) job.messages.push(headers["webhook-id"]);
      else
        job.effects.push({ tool, idempotencyKey: headers["idempotency-key"], stoppedBy, at: timeline.now });
      const paid = job.effects.filter((effect) => effect.tool === "pay");
      return response(
        200,
        tool === "payments" ? paid.map((each) => ({ reference: each.idempotencyKey })) : {},
      );
    };
    const place = isMessage ? "message" : "tool call";
    const call = { place, name: `${tool} for ${job.id}`, signal, mayHang: true };
    const { answer, failure } = await faults.call(node, call, serve);
    // A proxy in front of the service may answer for it.
    if (failure === "lost" && !signal.aborted && chance.happens(0.3)) return response(502, {});
    return answer ?? { kind: failure, detail: "The service did not answer.", aborted: signal.aborted };
  }

  /** The cancel, pause or reload that `node` had heard of before it was asked for the write that it now sends. */
  #signalAgainst(job, node) {
    const { at, signalsAsOf } =
      job.proposal?.node === node ? job.proposal : { at: node.startedAt, signalsAsOf: node.startedAt };
    if (job.cancelledAt < signalsAsOf) return "a cancel";
    if (this.#world.operator.pausedSince(job.agent) < signalsAsOf) return "a pause";
    return job.write === "grant" && node.strictSince <= at ? "a policy that forbids it" : undefined;
  }
}
