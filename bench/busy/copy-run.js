import { randomUUID } from "node:crypto";
import { describeInput } from "../../dist/admission/summary.js";
import { FIRST_PREVIOUS_HASH, joinLine } from "../../dist/journal/line.js";
import { newRequestId } from "../../dist/protocol/ids.js";
import { sha256 } from "../../dist/system/hash.js";
import { CUSTOMER, ORDER } from "./shop.js";

const TIMES = /_at$|^not_before$/;

/** All the rows of one real run. */
export async function readSample(tables, key) {
  const [run] = await tables.query(`SELECT * FROM invocations WHERE key = '${key}'`);
  return {
    run,
    lines: await tables.query(`SELECT * FROM lines WHERE invocation = ${run.id} ORDER BY sequence`),
    payloads: await tables.query(`SELECT * FROM payloads WHERE invocation = ${run.id}`),
    approvals: await tables.query(`SELECT * FROM approvals WHERE key = '${key}'`),
    deliveries: await tables.query(`SELECT * FROM deliveries WHERE key = '${key}'`),
  };
}

function orderedIdAt(ms) {
  const time = ms.toString(16).padStart(12, "0");
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}

/**
 * The rows, by table, of a run like `sample` with other ids, facts and times. With a `signer` it has a journal that
 * verifies, and can be resumed. Without, it has only what lists read.
 */
export function copyRun(sample, { id, atMs, tookMs, order, customer, signer }) {
  const { run } = sample;
  const key = randomUUID();
  const changes = new Map([
    [ORDER, order],
    [CUSTOMER, customer],
    [run.key, key],
    [run.run_id, orderedIdAt(atMs)],
    [run.request_id, newRequestId(key)],
    ...sample.approvals.map((approval) => [approval.id, orderedIdAt(atMs)]),
    ...(run.thread ? [[run.thread, sha256(customer)]] : []),
  ]);
  const changed = (text) => [...changes].reduce((result, [from, to]) => result.replaceAll(from, to), text);
  const spanMs = (run.settled_at ?? run.stepped_at) - run.created_at + 1;
  // The sample's life is stretched to `tookMs`. What lay beyond it, such as an expiry, stays as far ahead.
  const moved = (ms) =>
    atMs +
    (ms - run.created_at > spanMs
      ? ms - run.created_at
      : Math.round(((ms - run.created_at) * tookMs) / spanMs));
  const copyRow = (row) => {
    const copy = { ...row };
    for (const [column, value] of Object.entries(row))
      if (value !== null) copy[column] = TIMES.test(column) ? moved(value) : (changes.get(value) ?? value);
    return copy;
  };

  const payloads = sample.payloads
    .filter(({ hash }) => signer || hash === run.input_hash)
    .map(({ hash, body }) => {
      const copied = changed(body);
      changes.set(hash, sha256(copied));
      return { invocation: id, hash: changes.get(hash), body: copied };
    });
  const input = JSON.parse(payloads.find(({ hash }) => hash === changes.get(run.input_hash)).body);
  let previous_hash = FIRST_PREVIOUS_HASH;
  const lines = (signer ? sample.lines : []).map(({ sequence, line }) => {
    const { payload } = JSON.parse(changed(line));
    const timestamp = new Date(moved(Date.parse(payload.timestamp))).toISOString();
    const text = JSON.stringify({ ...payload, previous_hash, timestamp });
    const signed = joinLine(text, signer.sign(text));
    previous_hash = sha256(signed);
    return { invocation: id, sequence, line: signed };
  });
  return {
    invocations: [{ ...copyRow(run), id, tagged: 0, ...describeInput(run.origin, input) }],
    lines,
    payloads,
    approvals: sample.approvals.map(copyRow),
    deliveries: sample.deliveries.map((row) => ({ ...copyRow(row), id: 2 * id, delivery_id: randomUUID() })),
  };
}
