// Nothing durable and nothing gated: what the job costs by itself.
import fastify from "fastify";
import { job } from "./job.js";

await fastify()
  .post("/webhook", (request) => job(request.body, (_name, work) => work()))
  .listen({ port: Number(process.env.PORT), host: "127.0.0.1" });
