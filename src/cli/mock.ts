import { CATALOGUE, PROBLEM_CODES } from "../problems/catalogue.ts";
import { createLogger } from "../system/logger.ts";
import { serveMock } from "../testing/mock/serve.ts";
import { type MockStep, OTHER_REPLIES } from "../testing/mock/steps.ts";
import { type CommonOptions, printJson } from "./output.ts";
import { nextStopSignal } from "./signals.ts";

interface MockOptions extends CommonOptions {
  port: number;
  bind: string;
  list?: boolean;
}

export async function mock({ port, bind, list, json }: MockOptions, ...steps: string[]): Promise<number> {
  if (list) return listReplies(json);
  const logger = createLogger(process.stdout, "info");
  const server = await serveMock(
    { script: steps as MockStep[], port, host: bind },
    ({ method, url, key, reply }) =>
      logger.info({ method, path: url.split("?", 1)[0], key, reply }, "request"),
  );
  const stopped = nextStopSignal();
  logger.info({ url: server.url }, "listening");
  await stopped;
  await server.close();
  return 0;
}

function listReplies(json: boolean | undefined): number {
  const replies = [
    ...PROBLEM_CODES.map((name) => ({ name, sends: `${CATALOGUE[name].status}, ${CATALOGUE[name].title}` })),
    ...Object.entries(OTHER_REPLIES).map(([name, sends]) => ({ name, sends })),
  ];
  const width = Math.max(...replies.map(({ name }) => name.length));
  if (json) printJson(replies);
  else for (const { name, sends } of replies) console.log(`${name.padEnd(width)}  ${sends}`);
  return 0;
}
