import { type Server, startHttpInput } from "sekisho";
import { createClient, type Outcome } from "sekisho/client";
import { startErrorMock, startModelServer } from "sekisho/testing";

const token = "a-token-for-this-check";
const model = await startModelServer({ format: "anthropic", script: [{ text: "Hello from the library." }] });
const logger = { info() {}, warn() {}, error() {} };
const server: Server = await startHttpInput(
  { port: 0, auth_header: token },
  { env: model.env, stateDir: "library-state", logger },
);
const mock = await startErrorMock({ script: ["unauthorized"] });

for (const url of [server.url, mock.url]) {
  const outcome: Outcome = await createClient({ url: `${url}/webhook`, token }).invoke({ prompt: "Hello" });
  console.log(outcome.ok ? outcome.response : outcome.problem.code);
}
await Promise.all([server.close(), model.close(), mock.close()]);

// @ts-expect-error This fails to compile if the package's types have decayed to `any`.
export const mistyped = () => startHttpInput({ port: "8081" });

export async function priorityOf(url: string): Promise<"low" | "high" | undefined> {
  const outcome = await createClient({ url, token }).invoke<{ priority: "low" | "high" }>({ id: 7 });
  return outcome.ok ? outcome.response.priority : undefined;
}
