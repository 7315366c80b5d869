const STATED_EFFECTS = ["none", "applied", "unknown"] as const;

export interface ToolErrorOptions {
  /** What the call did before it failed. Default `unknown`, which puts a tool that is not `read` in doubt. */
  effects?: (typeof STATED_EFFECTS)[number];
  /** Whether the same call could succeed later. A model is told so only where `effects` is `none`. */
  retryable?: boolean;
  /** The least wait before that. */
  retryAfterSeconds?: number;
  cause?: unknown;
}

/**
 * What an in-process tool throws to say what its failure did. The message reaches the model.
 *
 * @example
 * throw new ToolError("The warehouse is closed.", { effects: "none", retryable: true });
 */
export class ToolError extends Error {
  override readonly name = "ToolError";
  readonly effects: (typeof STATED_EFFECTS)[number];
  readonly retryable: boolean | undefined;
  readonly retryAfterSeconds: number | undefined;

  constructor(message: string, options: ToolErrorOptions = {}) {
    super(message, options);
    const { effects = "unknown", retryable, retryAfterSeconds } = options;
    if (!STATED_EFFECTS.includes(effects))
      throw new TypeError('A ToolError\'s effects must be "none", "applied" or "unknown".');
    if (retryable !== undefined && typeof retryable !== "boolean")
      throw new TypeError("A ToolError's retryable must be true or false.");
    if (retryAfterSeconds !== undefined && !(Number.isFinite(retryAfterSeconds) && retryAfterSeconds >= 0))
      throw new TypeError("A ToolError's retryAfterSeconds must be a number that is not negative.");
    this.effects = effects;
    this.retryable = retryable;
    this.retryAfterSeconds = retryAfterSeconds;
  }
}
