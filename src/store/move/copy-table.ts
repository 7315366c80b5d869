import pg from "pg";
import { SetupError } from "../../system/setup-error.ts";
import { storable } from "../postgres/transaction.ts";
import { all, first, type SqlValue } from "../sql.ts";
import type { Database } from "../sqlite/database.ts";
import { digestOfRow, digestQuery } from "./digest.ts";

const BATCH_CHARACTERS = 1_000_000;

export interface TableProgress {
  table: string;
  copied: number;
  rows: number;
  verified: boolean;
}

/** Copies one table in batches, and has PostgreSQL prove that it holds what was read. */
export async function copyTable(
  source: Database,
  target: pg.ClientBase,
  table: string,
  report: (progress: TableProgress) => void,
): Promise<void> {
  const name = pg.escapeIdentifier(table);
  const columns = source
    .drive(all<{ name: string }>("SELECT name FROM pragma_table_info(?)", table))
    .map((row) => row.name);
  const quoted = columns.map(pg.escapeIdentifier);
  const { rows } = source.drive(first(`SELECT count(*) AS rows FROM ${name}`)) as { rows: number };
  const insert = `INSERT INTO ${name} (${quoted}) SELECT ${quoted} FROM json_populate_recordset(NULL::${name}, $1)`;

  let digest = 0n;
  let copied = 0;
  let batch: string[] = [];
  let characters = 0;
  const flush = async (): Promise<void> => {
    await target.query(insert, [`[${batch}]`]);
    copied += batch.length;
    batch = [];
    characters = 0;
    report({ table, copied, rows, verified: false });
  };
  for (const row of source.iterate<Record<string, SqlValue>>(`SELECT ${quoted} FROM ${name}`)) {
    for (const column of columns) row[column] = storable(row[column] as SqlValue);
    digest += digestOfRow(Object.values(row));
    const json = JSON.stringify(row);
    batch.push(json);
    characters += json.length;
    if (characters >= BATCH_CHARACTERS) await flush();
  }
  if (batch.length > 0) await flush();

  const stored = await target.query(digestQuery(name, quoted));
  if (copied !== rows || stored.rows[0].digest !== String(digest)) {
    throw new SetupError(
      `The table ${table} in PostgreSQL differs from what was sent, so nothing was moved. Check the database for triggers or rules, or use a new one.`,
    );
  }
  await continueIds(target, name, columns);
  report({ table, copied, rows, verified: true });
}

async function continueIds(target: pg.ClientBase, name: string, columns: string[]): Promise<void> {
  const counted = await target.query(
    `SELECT name, sequence FROM unnest($2::text[]) AS name, pg_get_serial_sequence($1, name) AS sequence
     WHERE sequence IS NOT NULL`,
    [name, columns],
  );
  for (const column of counted.rows) {
    await target.query(`SELECT setval($1, max(${pg.escapeIdentifier(column.name)})) FROM ${name}`, [
      column.sequence,
    ]);
  }
}
