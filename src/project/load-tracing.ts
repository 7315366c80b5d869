import type { Loading } from "./site.ts";

const PROTOCOLS = ["http/protobuf", "http/json"] as const;
const CAPTURES = new Set(["true", "span_only", "span_and_event"]);

export interface TracingSettings {
  protocol: (typeof PROTOCOLS)[number];
  /** Whether spans hold prompts, answers, arguments and results. */
  capturesContent: boolean;
  /** Every `OTEL_*` variable, for the SDK to read. */
  variables: Record<string, string>;
}

/**
 * Undefined where tracing is off. A setting that cannot be followed only warns, since a platform often sets these
 * variables for every program, and traces are no reason to keep a server from starting.
 */
export function loadTracing({ env, findings }: Loading): TracingSettings | undefined {
  const set = Object.entries(env).filter(([name, value]) => name.startsWith("OTEL_") && value?.trim());
  const variables = Object.fromEntries(set) as Record<string, string>;
  const word = (name: string): string | undefined => variables[`OTEL_${name}`]?.trim().toLowerCase();
  const nameOf = (setting: string): string =>
    `EXPORTER_OTLP_${word(`EXPORTER_OTLP_TRACES_${setting}`) ? "TRACES_" : ""}${setting}`;
  const refuse = (name: string, advice: string): undefined => {
    findings.warn(
      { file: ".env", line: 1 },
      "tracing_off",
      `Traces are off, because of OTEL_${name}. ${advice}`,
    );
  };
  const endpoint = word(nameOf("ENDPOINT"));
  const exporter = word("TRACES_EXPORTER") ?? (endpoint ? "otlp" : "none");
  if (word("SDK_DISABLED") === "true" || exporter === "none") return undefined;
  if (exporter !== "otlp") return refuse("TRACES_EXPORTER", 'Set it to "otlp".');
  // The SDK would send to its default address instead.
  if (endpoint && !(/^https?:\/\//.test(endpoint) && URL.canParse(endpoint)))
    return refuse(nameOf("ENDPOINT"), "Set it to a URL, such as http://localhost:4318.");
  const protocol = PROTOCOLS.find((each) => each === (word(nameOf("PROTOCOL")) ?? PROTOCOLS[0]));
  if (!protocol)
    return refuse(
      nameOf("PROTOCOL"),
      `Set it to ${PROTOCOLS.join(" or ")}, and use the receiver's HTTP port.`,
    );
  const capturesContent = CAPTURES.has(word("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") ?? "");
  return { protocol, capturesContent, variables };
}
