import { DBOS } from "@dbos-inc/dbos-sdk";
import fastify from "fastify";
import { job } from "./job.js";

const workflow = DBOS.registerWorkflow((input) => job(input, (name, work) => DBOS.runStep(work, { name })), {
  name: "job",
});
DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: process.env.DATABASE_URL,
  enableOTLP: false,
  logLevel: "warn",
});
await DBOS.launch();
await fastify()
  .post("/webhook", (request) =>
    DBOS.withNextWorkflowID(request.headers["idempotency-key"], () => workflow(request.body)),
  )
  .listen({ port: Number(process.env.PORT), host: "127.0.0.1" });
