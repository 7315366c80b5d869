type TomlValue = string | number | bigint | boolean | string[] | number[];
export type Table = { [key: string]: TomlValue | Table | undefined };

/** A manifest but for its name. `schema` values are JSON text. */
export interface Draft {
  description: string;
  version: string;
  effect: "read" | "write";
  args: Record<string, Table>;
  /** `{ http: {...} }` or `{ mcp: {...} }` */
  backend: Record<string, Table>;
  /** What the manifest leaves out or does not check. Each becomes a comment in it. */
  notes?: string[];
}

/** An operation or a server's tool that may become a manifest. */
export interface Candidate {
  /** What its source calls it. `--only` picks by this, and the tool is named after it. */
  id: string;
  /** Throws `Unimportable` where no manifest can express it. */
  draft(): Draft;
}

/** Why one candidate is left out. The message is a sentence, and is listed beside its id. */
export class Unimportable extends Error {
  override readonly name = "Unimportable";
}
