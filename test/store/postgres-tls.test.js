import { chownSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openPostgresStore } from "../../src/store/postgres/driver.ts";
import { onCleanup } from "../support/cleanup.js";
import { POSTGRES_FOLDERS, query, startPostgresServer } from "../support/postgres-server.js";
import { describeWith } from "../support/programs.js";
import { createAuthority } from "../support/tls.js";

const PROGRAMS = { initdb: "apt-get install postgresql", openssl: "apt-get install openssl" };

function suite() {
  test("the error names sslrootcert, and that advice works", async () => {
    const postgres = await startPostgresServer();
    onCleanup(postgres.close);
    const [{ data_directory: dir }] = await query(postgres.url, "SHOW data_directory");
    const authority = createAuthority("private");
    const { key, cert } = authority.issue("IP:127.0.0.1,DNS:localhost");
    const { uid, gid } = statSync(dir);
    for (const [file, content] of Object.entries({ "server.key": key, "server.crt": cert })) {
      writeFileSync(join(dir, file), content, { mode: 0o600 });
      chownSync(join(dir, file), uid, gid);
    }
    await query(postgres.url, "ALTER SYSTEM SET ssl = on");
    await postgres.stop();
    await postgres.start();

    const url = `${postgres.url}?sslmode=require`;
    await expect(openPostgresStore(url)).rejects.toThrow("add sslrootcert=");
    await expect(openPostgresStore(`${url}&sslrootcert=${dir}/absent`)).rejects.toThrow("Check the files");
    await (await openPostgresStore(`${url}&sslrootcert=${authority.file}`)).close();
  });
}

describeWith(PROGRAMS, "PostgreSQL with a certificate from a private CA", suite, POSTGRES_FOLDERS);
