import { startPostgresServer } from "./postgres-server.js";

/** One server for the whole run, on which `createProject` makes each project's database. */
export default async function setup(project) {
  const server = await startPostgresServer();
  project.provide("postgresUrl", server.url);
  return server.close;
}
