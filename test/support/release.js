// What the writer of a release's fixture shares with the test that opens it.
import { fileURLToPath } from "node:url";

/** The service's address in the stored manifests. Nothing listens there: `elsewhen` gives the real port. */
export const STORED_SERVICE_URL = "http://127.0.0.1:1";

/** The variables that shift the command's clock, and lead its calls to the service at `serviceUrl`. */
export function elsewhen(serviceUrl, clockShiftMs = 0) {
  const [storedPort, actualPort] = [STORED_SERVICE_URL, serviceUrl].map((url) => Number(new URL(url).port));
  return {
    NODE_OPTIONS: `--require ${JSON.stringify(fileURLToPath(new URL("elsewhen.cjs", import.meta.url)))}`,
    ELSEWHEN: JSON.stringify({ clockShiftMs, storedPort, actualPort }),
  };
}

/** A prompt such as "parked needs pay refund." names its run, and what the model does in each turn. */
export function stepOf({ user, turn }) {
  const [, order, steps] = /(\w+) needs ([\w ]+)\./.exec(user);
  return { order, step: steps.split(" ")[turn] };
}

/** The model's turn: the prompt's next tool, or else its answer. */
export function followPrompt(conversation) {
  const { order, step } = stepOf(conversation);
  const isTool = conversation.tools.some(({ name }) => name === step);
  return isTool ? { calls: [{ name: step, input: { order } }] } : { text: `${order} is done. 関所` };
}
