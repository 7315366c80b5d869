import { expect, test } from "vitest";
import { includesText, splitText } from "../../src/system/text-search.ts";
import { SECRET, serve, setUp, summary } from "./support.js";

const manifest = (url, output) => `[http]
method = "POST"
url = "${url}"
[output]
${output}`;

async function toolsAnswering(bodies) {
  const service = await serve((response, { url }) => response.end(bodies[url.slice(1)]));
  const { run } = setUp({ allowPrivate: [service.host] });
  return (path, output, order) => run(manifest(`${service.url}/${path}`, output), {}, order);
}

test("a large output is parsed, checked and redacted as a small one is", async () => {
  const items = Array.from({ length: 20_000 }, (_, id) => `{"id":${id}}`).join();
  const escaped = `\\u0073${SECRET.slice(1)}`;
  const call = await toolsAnswering({
    distinct: `[{"key":"${escaped}","id":9007199254740993},${items}]`,
    repeated: `[${items},{"id":7.0}]`,
    lines: "x\n".repeat(1e6),
    table: `id,key\n${`1,${SECRET}\n`.repeat(20_000)}`,
  });
  const unique = 'format = "json"\nschema = { uniqueItems = true }';
  const { results } = (await call("distinct", unique)).output;
  expect([results.length, results[0].key, String(results[0].id)]).toEqual([
    20_001,
    "[REDACTED]",
    "9007199254740993",
  ]);
  expect((await call("repeated", unique)).problem.detail).toContain("#/uniqueItems");
  expect(summary(await call("lines", 'format = "jsonl"'))).toBe("error tool_output_invalid applied");
  expect((await call("table", 'format = "csv"')).output.results.at(-1)).toEqual({
    id: "1",
    key: "[REDACTED]",
  });
});

test("a check that would never end is cut off with its call, and other calls go on meanwhile", async () => {
  const call = await toolsAnswering({
    deep: `${"[".repeat(60)}0${"]".repeat(60)}`,
    long: `[${"1,".repeat(1e5)}1]`,
  });
  const branch = '{ type = "array", items = { "$ref" = "#" } }';
  const doubling = `format = "json"\nschema = { oneOf = [${branch}, ${branch}, { type = "number" }] }`;
  const stop = new AbortController();
  const endless = call("deep", doubling, { signal: stop.signal });
  for (let count = 0; count < 3; count++)
    expect((await call("long", 'format = "json"')).output.results).toHaveLength(100_001);
  stop.abort();
  expect(summary(await endless)).toBe("error tool_timeout applied");
  expect(summary(await call("long", 'format = "json"'))).toBe("ok");
});

test("a search for a long text finds what the engine's own does", () => {
  const sought = `${"ab".repeat(200)}c`;
  for (const text of [
    "",
    sought,
    `ab${sought}x${sought}${sought}`,
    "ab".repeat(900),
    `${sought.slice(1)}${sought}ab`,
  ]) {
    for (const limit of [1, 2, 9]) expect(splitText(text, sought, limit)).toEqual(text.split(sought, limit));
    expect(includesText(text, sought)).toBe(text.includes(sought));
  }
});
