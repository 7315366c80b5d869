import { expect, test } from "vitest";
import { readChecksum, withContent } from "../../console/src/views/inbox/evidence.ts";

const [A, B] = ["ab".repeat(32), "cd".repeat(32)];

test.each([
  [` ${A.toUpperCase()}\n`, { sha256: A }],
  [`${A}  bank ledger.csv\n`, { sha256: A, file: "bank ledger.csv" }],
  [`${A} *ledger.csv`, { sha256: A, file: "ledger.csv" }],
  [`${A}  -`, { sha256: A }],
  [`sha256:${A}`, { sha256: A }],
  [`SHA256 (ledger (1).csv) = ${A}`, { sha256: A, file: "ledger (1).csv" }],
  [`SHA2-256(ledger.csv)= ${A}`, { sha256: A, file: "ledger.csv" }],
  [`${A}  one.csv ${B}  two.csv`, "several"],
  [`SHA256 (one) = ${A} SHA256 (two) = ${B}`, "several"],
  [`${A}${B}  ledger.csv`, undefined],
  [A.slice(1), undefined],
])("reads %j", (line, read) => {
  expect(readChecksum(line)).toEqual(read);
});

test.each([
  ["typed first", { reference: "ticket 7", sha256: "" }, "two.csv", "ticket 7"],
  ["of another file", { reference: "one.csv", sha256: A, file: "one.csv" }, "two.csv", "two.csv"],
  [
    "of a file still being hashed",
    { reference: "one.csv", sha256: "", file: "one.csv" },
    "two.csv",
    "two.csv",
  ],
  ["typed beside another hash", { reference: "one.csv", sha256: A }, "two.csv", "two.csv"],
  ["of a file, under a bare hash", { reference: "one.csv", sha256: A, file: "one.csv" }, undefined, ""],
])("a reference %s", (_name, row, file, reference) => {
  expect(withContent(row, B, file)).toMatchObject({ reference, sha256: B });
});
