import { randomUUID } from "node:crypto";
import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";

const randomHex = (bytes) => `lower(hex(randomblob(${bytes})))`;
const RANDOM_UUID = [4, 2, 2, 2, 6].map(randomHex).join(" || '-' || ");
const VARIED = {
  id: "n",
  // Or the server would be indexing them all while it is measured.
  tagged: "1",
  key: RANDOM_UUID,
  run_id: `printf('00000000-0000-7000-8000-%012x', n)`,
  request_id: `'req_' || ${randomHex(22)}`,
  agent: "iif(n % 10 = 1, 'other', agent)",
  state: "iif(n % 100 = 0, 'failed', state)",
};

/**
 * Grows a stopped project to `total` runs by copying its first, with its journal and payloads, under new keys.
 * Running them would take half an hour. Each gets an empty journal copy, so that the folder has its real size.
 */
export function growStore(dir, total) {
  const state = join(dir, ".sekisho");
  const database = new DatabaseSync(join(state, "store.db"));
  database.exec("PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000");
  const { last } = database.prepare("SELECT max(id) AS last FROM invocations").get();
  const numbers = `WITH RECURSIVE numbers (n) AS (SELECT ${last + 1} UNION ALL SELECT n + 1 FROM numbers WHERE n < ${total})`;
  const columns = database.prepare("SELECT name FROM pragma_table_info('invocations')").all();
  database.exec(`
    ${numbers} INSERT INTO invocations SELECT ${columns.map(({ name }) => VARIED[name] ?? name).join(", ")}
      FROM numbers CROSS JOIN invocations WHERE id = 1;
    ${numbers} INSERT INTO lines SELECT n, sequence, line FROM numbers CROSS JOIN lines WHERE invocation = 1;
    ${numbers} INSERT INTO payloads SELECT n, hash, body FROM numbers CROSS JOIN payloads WHERE invocation = 1`);
  database.close();
  const agentId = randomUUID();
  for (let n = last; n < total; n++)
    closeSync(openSync(join(state, "governed", `${agentId}.${randomUUID()}.jsonl`), "w"));
}
