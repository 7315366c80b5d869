// A digest of a table that each database computes by itself, whatever order it keeps its rows in: the sum of the
// first 120 bits of each row's SHA-256, over each value's length and text.
import { createHash } from "node:crypto";
import type { SqlValue } from "../sql.ts";

export function digestOfRow(values: readonly SqlValue[]): bigint {
  const hash = createHash("sha256");
  for (const value of values) {
    if (value === null) hash.update("-");
    else hash.update(`${Buffer.byteLength(String(value))}:`).update(String(value));
  }
  return BigInt(`0x${hash.digest("hex").slice(0, 30)}`);
}

/** The same in PostgreSQL. The names are already quoted. */
export function digestQuery(table: string, columns: readonly string[]): string {
  const texts = columns.map(
    (column) => `coalesce(octet_length(${column}::text) || ':' || ${column}::text, '-')`,
  );
  const part = (from: number): string => `('x' || substr(hash, ${from}, 15))::bit(60)::bigint::numeric`;
  // OFFSET 0 keeps the planner from hashing each row once for each part.
  return `SELECT coalesce(sum(${part(1)} * ${2n ** 60n} + ${part(16)}), 0)::text AS digest
    FROM (SELECT encode(sha256(convert_to(${texts.join(" || ")}, 'UTF8')), 'hex') AS hash
          FROM ${table} OFFSET 0) AS hashes`;
}
