import { once } from "node:events";
import { availableParallelism } from "node:os";
import { expect, test, vi } from "vitest";
import { SideThread } from "../../src/invocation/side-thread/side-thread.ts";
import { Signer } from "../../src/journal/keys.ts";
import { onCleanup } from "../support/cleanup.js";
import { until } from "../support/until.js";

const signer = new Signer("07".repeat(32));
const texts = Array.from({ length: 500 }, (_, index) => `line ${index} 関所`);

test.runIf(availableParallelism() > 1)("the jobs of a side thread that dies are still done", async () => {
  const logger = { info: vi.fn(), warn: vi.fn() };
  const side = new SideThread(signer.privateKey, { used: 64 }, logger);
  onCleanup(() => side.close());
  const started = once(process, "worker");
  await side.run("sign", "first");
  const [thread] = await started;
  await until(() => logger.info.mock.calls.length > 0);
  const sent = vi.spyOn(thread, "postMessage");
  const signAll = () => Promise.all(texts.map((text) => side.run("sign", text)));
  const expected = texts.map((text) => signer.sign(text));

  expect(await signAll()).toEqual(expected);
  expect(sent.mock.calls.flatMap(([batch]) => batch)).toHaveLength(texts.length);

  const underWay = signAll();
  await thread.terminate();
  expect(await underWay).toEqual(expected);
  expect(await signAll()).toEqual(expected);
});
