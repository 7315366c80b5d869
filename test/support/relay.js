import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onCleanup } from "./cleanup.js";

/**
 * Stands between a client and the server at `url`, and gives the URL to use instead. Once `stallWhen` has matched
 * what a client sends, that is still passed on, and then all is silent, with no connection closed, until `mend`.
 * After `loseCommitOf`, the next transaction that sends that text is committed, and its client is cut off unanswered.
 */
export async function startRelay(url) {
  const { hostname, port } = new URL(url);
  const sockets = new Set();
  let matches = () => false;
  let stalled = false;
  let doomedText;
  let lostCommits = 0;
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
    const far = connect({ host: hostname, port, noDelay: true });
    let isDoomed = false;
    near.on("data", (bytes) => {
      if (doomedText === undefined || !bytes.includes(doomedText)) return;
      doomedText = undefined;
      isDoomed = true;
    });
    far.on("data", (bytes) => {
      if (!isDoomed || !bytes.includes("COMMIT")) return;
      lostCommits++;
      near.destroy();
      far.destroy();
    });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("error", () => stalled || to.destroy()).on("end", () => stalled || to.end());
      from.on("data", (bytes) => {
        if (!stalled) to.write(bytes);
        stalled ||= from === near && matches(bytes);
      });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  function mend() {
    for (const socket of sockets) socket.destroy();
    matches = () => false;
    stalled = false;
  }
  onCleanup(() => {
    mend();
    server.close();
  });
  return {
    url: Object.assign(new URL(url), { port: server.address().port }).href,
    isStalled: () => stalled,
    stallWhen(text) {
      matches = (bytes) => bytes.includes(text);
    },
    loseCommitOf(text) {
      doomedText = text;
    },
    lostCommits: () => lostCommits,
    mend,
  };
}
