/** What `createClient` takes. */
export interface ClientOptions {
  /** Where direct calls go, such as `http://127.0.0.1:8081/webhook`. */
  url: string | URL;
  /** A bearer token, or a function that is asked before each request, so that a JWT can be renewed. */
  token: string | (() => string | Promise<string>);
  /** Sent with every request, such as one that a routing rule reads. */
  headers?: Record<string, string>;
  /** Where results are read, relative to `url`. Default `/invocations`; change it behind a path prefix. */
  resultsUrl?: string | URL;
  /** How many requests in a row may fail before the last problem is returned. Default 4. */
  maxAttempts?: number;
  /** A problem that asks for a longer wait is returned instead. Default 60. */
  maxWaitSeconds?: number;
  /** How long a run in progress is followed before `in_progress` is returned. Default 600. */
  followSeconds?: number;
  fetch?: typeof fetch;
}

export interface Settings extends Required<ClientOptions> {
  url: string;
  resultsUrl: string;
}

export function settingsOf(options: ClientOptions): Settings {
  const { token, headers = {}, maxAttempts = 4, maxWaitSeconds = 60, followSeconds = 600 } = options;
  const url = httpUrl("url", options.url, (globalThis as { location?: { href: string } }).location?.href);
  const resultsUrl = httpUrl("resultsUrl", options.resultsUrl ?? "/invocations", url).replace(/\/$/, "");
  if (!token) throw new TypeError("token is missing. Give the ingress's bearer token, or a JWT.");
  if (!Number.isInteger(maxAttempts) || maxAttempts < 1)
    throw new TypeError("maxAttempts must be a whole number, 1 or more.");
  for (const [name, seconds] of Object.entries({ maxWaitSeconds, followSeconds })) {
    if (!(seconds >= 0)) throw new TypeError(`${name} must be a number of seconds, 0 or more.`);
  }
  // A browser's fetch throws when it is called as a method of another object.
  const send: typeof fetch = (target, init) => (options.fetch ?? fetch)(target, init);
  return { url, resultsUrl, token, headers, maxAttempts, maxWaitSeconds, followSeconds, fetch: send };
}

function httpUrl(name: string, given: string | URL, base: string | undefined): string {
  const url = given && URL.canParse(String(given), base) ? new URL(given, base) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url.href;
  throw new TypeError(
    `${name} must be an HTTP URL with no user name or password, such as http://127.0.0.1:8081/webhook.`,
  );
}
