import { onCleanup } from "./cleanup.js";
import { POSTGRES_FOLDERS, startPostgresServer } from "./postgres-server.js";
import { describeWith } from "./programs.js";

export function describeWithPostgres(title, suite) {
  return describeWith({ initdb: "apt-get install postgresql" }, title, suite, POSTGRES_FOLDERS);
}

/** A server of the test's own, or of the file's when called in `beforeAll`. */
export async function startPostgres() {
  const server = await startPostgresServer();
  onCleanup(server.close);
  return server;
}
