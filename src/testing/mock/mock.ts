import type { MockReplyName, MockStep } from "./steps.ts";

/** What `startErrorMock` takes. */
export interface ErrorMockOptions {
  /** One step for each request, of which the last repeats. Default: `["completed"]`. */
  script?: readonly MockStep[];
  /** Default: a free one. */
  port?: number;
  /** Default: `127.0.0.1`. */
  host?: string;
}

/** A request that the error mock answered. */
export interface MockRequest {
  method: string;
  /** The path and query. */
  url: string;
  headers: Record<string, string | string[] | undefined>;
  body: string;
  /** From `Idempotency-Key`, or from the path of a poll or a cancel. */
  key: string | undefined;
  /** What it was answered with. */
  reply: MockReplyName;
  receivedAtMs: number;
}

/** A running error mock. */
export interface ErrorMock {
  /** Any path plays the script, except `/mock/<step>`, which gives that step. */
  url: string;
  requests: MockRequest[];
  close(): Promise<void>;
}

/**
 * Starts a server that fails as Sekisho, or a proxy before it, can fail. It runs nothing.
 *
 * @example
 * const mock = await startErrorMock({ script: ["rate_limited", "drop", "completed"] });
 */
export async function startErrorMock(options: ErrorMockOptions = {}): Promise<ErrorMock> {
  // Those who want only the scripted model do not pay for the framework.
  const { serveMock } = await import("./serve.ts");
  const requests: MockRequest[] = [];
  return { ...(await serveMock(options, (request) => requests.push(request))), requests };
}
