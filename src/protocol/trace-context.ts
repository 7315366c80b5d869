/** W3C trace context, as it travels in headers and in MCP's `_meta`. */
export type TraceContext = { traceparent: string; tracestate?: string };

const MAX_LENGTH = 512;

/** What a request carries, within the lengths that the standard allows. The SDK judges its form. */
export function traceContextIn({
  traceparent,
  tracestate,
}: Record<string, unknown>): TraceContext | undefined {
  const fits = (value: unknown): value is string => typeof value === "string" && value.length <= MAX_LENGTH;
  return fits(traceparent) ? { traceparent, ...(fits(tracestate) && { tracestate }) } : undefined;
}
