/** One piece of evidence in a draft. */
export interface Evidence {
  id: number;
  reference: string;
  /** As it stands in the field, which may not be a hash yet. */
  sha256: string;
  /** The file that the hash is of, where that is known. */
  file?: string;
}

const HASH = "([0-9a-f]{64})";
/** What `sha256sum` and `shasum` print. A leading backslash says that the name is escaped. */
const HASH_THEN_NAME = new RegExp(`^\\\\?(?:sha256:)?${HASH}(?:\\s+\\*?(.+))?$`, "i");
/** What `sha256sum --tag`, BSD's `sha256` and `openssl dgst` print. */
const NAME_THEN_HASH = new RegExp(`^\\\\?SHA(?:2-)?256 ?\\((.+)\\) ?= ${HASH}$`, "i");
const STANDARD_INPUT = ["-", "stdin"];

/** The hash and any file name in one line of a checksum tool. */
export function readChecksum(text: string): { sha256: string; file?: string } | "several" | undefined {
  const line = text.trim();
  const [plain, tagged] = [HASH_THEN_NAME.exec(line), NAME_THEN_HASH.exec(line)];
  // A field turns the line ends of what is pasted into spaces.
  if (/\s\\?[0-9a-f]{64}\s|= [0-9a-f]{64}\s/i.test(line)) return "several";
  const [hash, name] = plain ? [plain[1], plain[2]] : [tagged?.[2], tagged?.[1]];
  if (hash === undefined) return undefined;
  return { sha256: hash.toLowerCase(), file: STANDARD_INPUT.includes(name ?? "") ? undefined : name };
}

/**
 * The row with the hash of another content. A reference that stood beside the old hash described the old content,
 * so it goes with it. One that was typed before any hash is kept.
 */
export function withContent(row: Evidence, sha256: string, file: string | undefined): Evidence {
  const isReplaced =
    file === undefined ? row.reference === row.file : row.file !== undefined || isHash(row.sha256);
  const reference = isReplaced || row.reference.trim() === "" ? (file ?? "") : row.reference;
  return { id: row.id, reference, sha256, file };
}

export const isHash = (text: string): boolean => /^[0-9a-f]{64}$/.test(text);
