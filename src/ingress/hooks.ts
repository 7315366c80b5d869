import { randomUUID } from "node:crypto";
import type { FastifyReply, FastifyRequest } from "fastify";
import { createIntake, type Intake } from "../admission/deliveries.ts";
import { newRun, QUEUE_FULL, threadIdOf } from "../admission/new-run.ts";
import { type ReadEvent, readDelivery } from "../admission/read-delivery.ts";
import { readBody } from "../http/body.ts";
import { sendProblem } from "../http/send.ts";
import type { Host } from "../lifecycle/host.ts";
import type { Attempt, Failure } from "../problems/render.ts";
import type { MountedHook } from "../project/project.ts";
import { uuidFromDigest } from "../protocol/ids.ts";
import { type TraceContext, traceContextIn } from "../protocol/trace-context.ts";
import type { Hook, HookReply, HookRequest, Refused } from "../senders/hook.ts";
import type { Admission } from "../store/operations/deliveries.ts";
import { INLINE_BYTES, ifTooCostly, TooCostly } from "../system/pool/heavy-job.ts";
import { storable } from "./refusals.ts";

const UNVERIFIED_BYTES = 48 * 1024 * 1024;
// Nearly every real delivery is small. A few large bodies that stall must not shut those out.
const SMALL_BODY_BYTES = 64 * 1024;
const KEPT_FOR_SMALL_BODIES = 16 * 1024 * 1024;
/** Of the deliveries that have arrived, and wait for a thread or for the store. */
const BYTES_UNDER_WAY = 256 * 1024 * 1024;
const OVER_BUDGET: Failure = {
  code: "unavailable",
  detail: "Too many bytes of other deliveries are waiting to be verified, so this one was not read.",
};

/** The routes of senders that sign their requests, and cannot wait for a run. */
export class HookRoutes {
  readonly #host: Host;
  readonly #intakes = new Map<string, Intake>();
  /** Anyone can send these bytes, so all requests together may hold only so many. */
  #unverifiedBytes = 0;
  #bytesUnderWay = 0;
  #beingStored = 0;

  constructor(host: Host) {
    this.#host = host;
  }

  async deliver(request: FastifyRequest, reply: FastifyReply, mounted: MountedHook): Promise<FastifyReply> {
    const { hook, settings } = mounted;
    const body = await this.readWithinBudget(request, settings.max_body_bytes);
    if (!body.ok) return sendProblem(reply, body.failure);
    const { method, url, headers } = request;
    const delivery: HookRequest = { method, url, headers, body: body.value, nowMs: Date.now() };
    reply.delivery = { mounted, body: body.value };
    const bytes = body.value.length;
    if (bytes * hook.costPerByte > INLINE_BYTES && this.#bytesUnderWay > BYTES_UNDER_WAY)
      return sendProblem(reply, OVER_BUDGET);
    this.#bytesUnderWay += bytes;
    try {
      return await this.#answer(reply, mounted, delivery);
    } finally {
      this.#bytesUnderWay -= bytes;
    }
  }

  async #answer(reply: FastifyReply, mounted: MountedHook, delivery: HookRequest): Promise<FastifyReply> {
    const { hook, settings } = mounted;
    const { id: request_id } = reply.request;
    const read = await this.#read(hook, delivery);
    if (!read.ok) return sendProblem(reply, read.failure);
    const reception = read.value;
    if (reception.kind === "refused") return sendProblem(reply, failureOf(reception));
    if (reception.kind === "handshake") return send(reply, reception.reply);

    const { storage } = this.#host;
    const route = `hook:${settings.name}`;
    if (reply.delivery) reply.delivery.id = reception.deliveryId;
    const deliveryId = reception.deliveryId && storable(this.#host, reception.deliveryId);
    const event = reception.event && storable(this.#host, reception.event);
    if (reception.kind === "ignored") {
      const { reason } = reception;
      await storage.store.recordDelivery({
        route,
        request_id,
        delivery_id: deliveryId ?? null,
        event,
        status: "ignored",
        reason,
        key: null,
      });
      return send(reply, hook.acknowledge("ignored", null, delivery));
    }
    const admission = await this.accept(
      mounted,
      route,
      { ...reception, deliveryId, event },
      request_id,
      traceContextIn(delivery.headers),
    );
    if (admission === "full") return sendProblem(reply, QUEUE_FULL);
    return send(
      reply,
      hook.acknowledge(admission.status === "duplicate" ? "duplicate" : "accepted", admission.key, delivery),
    );
  }

  async readWithinBudget({ raw }: FastifyRequest, limit: number): Promise<Attempt<Buffer>> {
    const limits = this.#host.project.hooks.map(({ settings }) => settings.max_body_bytes);
    const budget = Math.max(UNVERIFIED_BYTES, ...limits) + KEPT_FOR_SMALL_BODIES;
    let held = 0;
    const body = await readBody(raw, limit, (bytes) => {
      const kept = held + bytes > SMALL_BODY_BYTES ? KEPT_FOR_SMALL_BODIES : 0;
      if (this.#unverifiedBytes + bytes > budget - kept) return OVER_BUDGET;
      this.#unverifiedBytes += bytes;
      held += bytes;
      return undefined;
    });
    this.#unverifiedBytes -= held;
    return body;
  }

  async #read(hook: Hook, delivery: HookRequest): Promise<Attempt<Awaited<ReturnType<typeof readDelivery>>>> {
    const value = await readDelivery(hook, this.#host.deployments.redactor, delivery).catch(ifTooCostly);
    if (!(value instanceof TooCostly)) return { ok: true, value };
    const detail = `The body ${value.message}, so nothing was stored. Send fewer values, or simplify the hook's JSONPaths.`;
    return { ok: false, failure: { code: "payload_too_large", detail } };
  }

  /** Stores a delivery that has been verified. The simulation, which has no sockets, starts here. */
  async accept(
    { agent, settings }: MountedHook,
    route: string,
    event: ReadEvent,
    requestId: string,
    trace?: TraceContext,
  ): Promise<Admission | "full"> {
    const { storage, runner } = this.#host;
    const marks = event.marks.map(({ value, ...rest }) => ({
      mark: storage.digest("mark", route, value),
      ...rest,
    }));
    const identity = marks.find(({ ttlMs }) => ttlMs === undefined)?.mark;
    const { payload, headers, facts, coalesce, threadKey } = event;
    const caller = { name: route, id: storage.digest("caller", route) };
    const thread = threadKey && threadIdOf(this.#host, agent, caller, threadKey);
    const history = settings.thread?.history ?? false;
    const { stored: run } = newRun(this.#host, {
      key: identity === undefined ? randomUUID() : uuidFromDigest(identity),
      requestId,
      origin: "hook",
      route,
      caller,
      fingerprint: marks[0]?.mark as string,
      agent,
      input: { payload, headers, facts, thread: threadKey && { key: threadKey.join(" "), history }, trace },
      description: event.description,
      thread,
    });
    // A delivery must not replace the input of another thread's run.
    const burst = coalesce && {
      key: storage.digest("burst", coalesce.key + (thread ?? "")),
      windowMs: coalesce.windowMs,
    };
    const supersedes = settings.thread?.when_busy === "supersede";
    const arrival = {
      marks,
      deliveryId: event.deliveryId ?? null,
      event: event.event,
      coalesce: burst,
      supersedes,
      ...run,
    };
    const intake = this.#intakes.get(route) ?? createIntake(this.#host);
    this.#intakes.set(route, intake);
    if (this.#beingStored++ > 0) runner.executions.precedence.deliveriesOverlapped();
    const admission = await intake(arrival).finally(() => this.#beingStored--);
    if (admission !== "full" && admission.status !== "duplicate") storage.storedSources.add(run.sources);
    return admission;
  }
}

export function failureOf({ code, detail }: Refused): Failure {
  const errors =
    code === "validation_failed"
      ? [{ field: "", code: "invalid_payload", message: detail, example: {} }]
      : [];
  return { code, detail, errors };
}

function send(reply: FastifyReply, { status, headers, body }: HookReply): FastifyReply {
  return reply
    .code(status)
    .headers(headers)
    .send(body === "" ? undefined : body);
}
