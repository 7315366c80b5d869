// Reads and writes a stopped project's tables, in either store.
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import pg from "pg";

export function openTables(dir, storeUrl) {
  return storeUrl ? openPostgres(storeUrl) : openSqlite(join(dir, ".sekisho", "store.db"));
}

function openSqlite(path) {
  const database = new DatabaseSync(path);
  database.exec("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000; BEGIN");
  return {
    query: (sql) => database.prepare(sql).all(),
    insert(table, rows) {
      if (rows.length === 0) return;
      const columns = Object.keys(rows[0]);
      const insert = database.prepare(`INSERT INTO ${table} (${columns}) VALUES (${columns.map(() => "?")})`);
      for (const row of rows) insert.run(...columns.map((column) => row[column]));
    },
    close() {
      database.exec("COMMIT");
      database.close();
    },
  };
}

async function openPostgres(url) {
  const getTypeParser = (type) => (type === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(type));
  const client = new pg.Client({ connectionString: url, types: { getTypeParser } });
  await client.connect();
  await client.query("SET synchronous_commit = off");
  return {
    query: async (sql) => (await client.query(sql)).rows,
    insert(table, rows) {
      if (rows.length === 0) return;
      const columns = Object.keys(rows[0]);
      const sql = `INSERT INTO ${table} (${columns}) SELECT ${columns} FROM json_populate_recordset(NULL::${table}, $1)`;
      return client.query(sql, [JSON.stringify(rows)]);
    },
    async close() {
      for (const table of ["invocations", "deliveries"])
        await client.query(`SELECT setval(pg_get_serial_sequence('${table}', 'id'), max(id)) FROM ${table}`);
      await client.query("ANALYZE");
      await client.end();
    },
  };
}
