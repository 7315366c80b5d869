// The OpenTelemetry SDK, set up apart from any that a library user's program has registered.

import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT_CONTEXT } from "@opentelemetry/api";
import { ExportResultCode } from "@opentelemetry/core";
import {
  defaultResource,
  detectResources,
  envDetector,
  resourceFromAttributes,
} from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { TracingSettings } from "../project/load-tracing.ts";
import type { Tracer } from "../run/trace.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Clock } from "../system/clock.ts";
import { sha256 } from "../system/hash.ts";
import type { Logger } from "../system/logger.ts";
import { VERSION } from "../system/version.ts";
import { contentRecorder } from "./content.ts";
import { followRun, type StartSpan } from "./run-spans.ts";

const LAST_EXPORT_MS = 2000;

export async function createTracer(
  settings: TracingSettings,
  { redactor, logger, clock }: { redactor: Redactor; logger: Logger; clock: Clock },
): Promise<Tracer> {
  const { OTLPTraceExporter } = await (settings.protocol === "http/json"
    ? import("@opentelemetry/exporter-trace-otlp-http")
    : import("@opentelemetry/exporter-trace-otlp-proto"));
  // A run's own span takes its ids from the run's, so that every process that executes it finds the same.
  let seed: string | undefined;
  const idOf = (kind: string, bytes: number): string =>
    seed ? sha256(`${kind} ${seed}`).slice(0, 2 * bytes) : randomBytes(bytes).toString("hex");
  const provider = withVariables(settings.variables, () => {
    const ours = resourceFromAttributes({ "service.name": "sekisho", "service.version": VERSION });
    return new BasicTracerProvider({
      resource: defaultResource()
        .merge(ours)
        .merge(detectResources({ detectors: [envDetector] })),
      idGenerator: { generateTraceId: () => idOf("trace", 16), generateSpanId: () => idOf("span", 8) },
      spanProcessors: [new BatchSpanProcessor(loggingOutages(new OTLPTraceExporter(), logger))],
    });
  });
  const tracer = provider.getTracer("sekisho", VERSION);
  const startSpan: StartSpan = (name, options, parent = ROOT_CONTEXT, idsFrom = undefined) => {
    seed = idsFrom;
    return tracer.startSpan(name, options, parent);
  };
  const recordContent = contentRecorder(settings.capturesContent, redactor);
  return {
    follow: (...run) => followRun({ startSpan, recordContent, clock }, ...run),
    async close() {
      // A failure has been logged already.
      await Promise.race([
        provider.shutdown().catch(() => {}),
        sleep(LAST_EXPORT_MS, undefined, { ref: false }),
      ]);
    },
  };
}

/** The SDK reads only `process.env`, as it is constructed, and a project's variables may come from its `.env`. */
function withVariables<Made>(variables: Record<string, string>, make: () => Made): Made {
  const { env } = process;
  process.env = variables;
  try {
    return make();
  } finally {
    process.env = env;
  }
}

/** One line for each outage of the receiver. The SDK itself drops the spans in silence. */
function loggingOutages(exporter: SpanExporter, logger: Logger): SpanExporter {
  let isFailing = false;
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        const hasFailed = result.code === ExportResultCode.FAILED;
        if (hasFailed && !isFailing)
          logger.warn({ error: result.error?.message }, "traces cannot be sent, and are dropped");
        isFailing = hasFailed;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}
