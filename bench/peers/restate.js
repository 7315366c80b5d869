import { createServer } from "node:http2";
import { createEndpointHandler, service } from "@restatedev/restate-sdk";
import { job } from "./job.js";

// The SDK uses this, and Node 20 lacks it.
Promise.withResolvers ??= () => {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
};

const agent = service({
  name: "agent",
  handlers: { run: (context, input) => job(input, (name, work) => context.run(name, work)) },
});
createServer(createEndpointHandler({ services: [agent] })).listen(Number(process.env.PORT), "127.0.0.1");
