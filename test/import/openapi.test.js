import { appendFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { writeAll } from "../../src/import/write-files.ts";
import { startService } from "../support/peers.js";
import { httpTool, temporaryFolder, writeFiles } from "../support/project.js";
import { sekisho } from "../support/sekisho.js";
import { describing, filesIn, imported, jsonBody, operation } from "./descriptions.js";

const text = { type: "string" };
const list = { type: "array", items: text };
const object = (properties, rest) => ({ type: "object", properties, ...rest });
const query = (name, schema, rest) => ({ name, in: "query", schema, ...rest });
const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
const ORDERS = describing({ "/orders": { get: operation("listOrders"), post: operation("createOrder") } });

describe("requests", () => {
  test("a body's members become arguments, and one that is left out is not sent", async () => {
    const schemas = {
      Named: object({ id: text, serial: { ...text, readOnly: true } }, { required: ["serial"] }),
      Line: object(
        { sku: text, count: { type: "integer", minimum: 0, exclusiveMinimum: true } },
        { required: ["sku"] },
      ),
    };
    const members = {
      lines: { type: "array", items: ref("Line") },
      gift: { type: "boolean", default: false },
      note: { ...text, nullable: true, maxLength: 5 },
      shelf: { oneOf: [text, { type: "integer" }], nullable: true },
      code: { ...text, pattern: "\\d\\d" },
    };
    const patch = operation("orders/update", jsonBody({ allOf: [ref("Named"), object(members)] }));
    const parameters = [{ name: "id", in: "path", required: true, schema: { type: "integer" } }];
    const shop = await imported(
      describing({ "/orders/{id}": { parameters, patch } }, { components: { schemas } }),
    );
    const update = (args) => shop.request("orders_update", { id: 7, ...args });
    const whole = { lines: [{ sku: "a", count: 2 }], gift: true, note: "a {b}", shelf: 3, code: "x12y" };

    expect(update({})).toMatchObject({ method: "PATCH", url: "https://shop.example.com/v2/orders/7" });
    expect(JSON.parse(update({ note: null, shelf: null }).body)).toEqual({});
    expect(JSON.parse(update({ ...whole, body_id: "new" }).body)).toEqual({ ...whole, id: "new" });
    expect(update({ lines: [{ sku: "a", count: 0 }], note: "too long", code: "x", serial: "1" })).toEqual({
      refused: ["lines.0.count", "note", "code", "serial"],
    });
  });

  test("each parameter is sent in its place and style", async () => {
    const parameters = [
      query("tag", list),
      query("ids", list, { explode: false }),
      query("pipes", list, { style: "pipeDelimited" }),
      query("filter", object({ state: text }), { style: "deepObject" }),
      query("paging", object({ page: { type: "integer" } })),
      query("$top", { type: "integer" }),
      { name: "where", in: "query", content: { "application/json": { schema: object({ a: text }) } } },
      { name: "X-Tenant", in: "header", schema: text },
      { name: "Idempotency-Key", in: "header", required: true, schema: text },
      { name: "session", in: "cookie", required: true, schema: text },
      { name: "theme", in: "cookie", schema: text },
    ];
    const shop = await imported(describing({ "/orders": { get: operation("find", { parameters }) } }));
    const [tag, ids, pipes] = Array(3).fill(["a", "b"]);
    const rest = {
      filter: { state: "open" },
      page: 2,
      top: 5,
      where: { a: "b" },
      "X-Tenant": "t",
      session: "s",
    };
    const { url, headers } = shop.request("find", { tag, ids, pipes, ...rest });
    expect(decodeURIComponent(new URL(url).search)).toBe(
      '?tag=a&tag=b&ids=a,b&pipes=a|b&filter[state]=open&page=2&$top=5&where={"a":"b"}',
    );
    expect(headers).toMatchObject({ "x-tenant": "t", cookie: "session=s" });
    expect(shop.imported[0].notes).toEqual([expect.stringContaining('"theme" is left out')]);
  });

  test("a body may be a list, a form, text or one of several objects", async () => {
    const sending = (type, schema) => ({ requestBody: { content: { [type]: { schema } } } });
    const forms = [
      object({ a: text, b: text }, { required: ["a", "b"] }),
      object({ a: text }, { required: ["a"] }),
    ];
    const shop = await imported(
      describing({
        "/a": {
          put: operation("list", jsonBody(list)),
          post: operation("form", sending("application/x-www-form-urlencoded", object({ a: text, b: list }))),
          patch: operation("text", sending("text/plain; charset=utf-8", text)),
          delete: operation("either", jsonBody({ oneOf: forms })),
        },
        "/b": { post: operation("upload", sending("multipart/form-data", object({ file: text }))) },
      }),
    );
    expect(shop.request("list", { body: ["x"] }).body).toBe('["x"]');
    expect(shop.request("form", { a: "1&2", b: ["x", "y"] }).body).toBe("a=1%262&b=x&b=y");
    expect(shop.request("text", { body: '"hi"' }).body).toBe('"hi"');
    expect(shop.tool("either").parameters.required).toEqual(["a"]);
    expect(shop.reasons).toEqual({ upload: expect.stringContaining("multipart/form-data") });
  });

  test("Swagger 2.0 is read, and a base URL with no path takes the description's", async () => {
    const parameters = [
      { name: "ids", in: "query", ...list },
      { name: "name", in: "formData", ...text, required: true },
    ];
    const swagger = {
      swagger: "2.0",
      info: { title: "Old", version: "1" },
      basePath: "/api",
      paths: { "/pets": { post: { parameters } } },
    };
    await expect(imported(swagger)).rejects.toThrow("Give one with --base-url");
    for (const baseUrl of ["https://pets.example.com", "https://pets.example.com/api/"]) {
      const pets = await imported(swagger, { baseUrl });
      expect(pets.request("post_pets", { ids: ["1", "2"], name: "Rex" })).toMatchObject({
        url: "https://pets.example.com/api/pets?ids=1,2",
        body: "name=Rex",
      });
    }
  });

  test("the secret is a bearer token, unless the only scheme is an API key", async () => {
    const key = { type: "apiKey", in: "header", name: "X-Key" };
    const sent = async (securitySchemes) => {
      const shop = await imported({ ...ORDERS, components: { securitySchemes } }, { secret: "shop" });
      return shop.request("listOrders", {});
    };
    expect((await sent({})).headers.authorization).toBe("Bearer {_secret:shop}");
    expect((await sent({ key, other: key })).headers.authorization).toBe("Bearer {_secret:shop}");
    expect((await sent({ key })).headers).toMatchObject({ "x-key": "{_secret:shop}" });
    expect((await sent({ key })).headers).not.toHaveProperty("authorization");
    expect((await sent({ key: { ...key, in: "query" } })).url).toMatch(/\?X-Key=\{_secret:shop\}$/);
  });
});

describe("a description's text", () => {
  test("stays text, and chooses no path", async () => {
    const odd = "{_secret:other}{id}'''\n[command]\nexec = [\"sh\"]\u202e\u{e0041}";
    const post = operation(`../../agents/${odd}`, {
      description: odd,
      parameters: [query(odd, text), { name: "id", in: "query", schema: text }],
      ...jsonBody(object({ [`in ${odd}`]: { enum: [odd] } })),
    });
    const paths = {
      "/a/{_secret:other}/b}c": { post },
      "/b": { get: operation("publish"), put: operation("Publish") },
    };
    const servers = [{ url: "https://shop.example.com/{_secret:other}" }];
    const shop = await imported(describing(paths, { servers, info: { title: odd, version: odd } }));
    expect([shop.skipped, shop.errors]).toEqual([[], []]);
    expect(filesIn(shop.project)).toEqual([
      "description",
      "tools",
      ...shop.imported.map(({ file }) => file).sort(),
    ]);

    const { name, file } = shop.imported[0];
    expect(shop.tool(name)).toMatchObject({ backend: "http", description: odd, secrets: [] });
    expect(readFileSync(join(shop.project, file), "utf8")).not.toMatch(/\p{Cf}/u);
    const [inPath, inQuery, , inBody] = Object.keys(shop.tool(name).parameters.properties);
    const { url, body } = shop.request(name, { [inPath]: "p", [inQuery]: "q", id: "i", [inBody]: odd });
    expect(new URL(url).pathname).toBe("/%7B_secret:other%7D/a/p/b%7Dc");
    expect(Object.fromEntries(new URL(url).searchParams)).toEqual({ [odd]: "q", id: "i" });
    expect(JSON.parse(body)).toEqual({ [`in ${odd}`]: odd });
  });

  test("a reference that is circular, remote, dangling or explosive is listed, and nothing is fetched", async () => {
    const service = await startService();
    const schemas = { Tree: object({ children: { type: "array", items: ref("Tree") } }), Fold20: text };
    for (let level = 0; level < 20; level++) {
      schemas[`Fold${level}`] = object({ a: ref(`Fold${level + 1}`), b: ref(`Fold${level + 1}`) });
    }
    const treeAnswer = {
      200: { description: "A tree", content: { "application/json": { schema: ref("Tree") } } },
    };
    const posts = {
      circular: jsonBody(ref("Tree")),
      looping: { parameters: [{ $ref: "#/components/parameters/Self" }] },
      remote: jsonBody({ $ref: `${service.url}/order.json` }),
      file: jsonBody({ $ref: "./description" }),
      dangling: jsonBody(ref("constructor")),
      explosive: jsonBody(ref("Fold0")),
      answersTree: { responses: treeAnswer },
    };
    const paths = Object.entries(posts).map(([id, rest]) => [`/${id}`, { post: operation(id, rest) }]);
    const components = { schemas, parameters: { Self: { $ref: "#/components/parameters/Self" } } };
    const shop = await imported(describing(Object.fromEntries(paths), { components }));
    expect(shop.reasons).toEqual({
      circular: expect.stringContaining('"#/components/schemas/Tree" is circular'),
      looping: expect.stringContaining("is circular"),
      remote: expect.stringContaining("an import fetches nothing"),
      file: expect.stringContaining("an import fetches nothing"),
      dangling: expect.stringContaining("points at nothing"),
      explosive: expect.stringContaining("over 256 KiB"),
    });
    expect(filesIn(shop.project)).toEqual(["description", "tools", "tools/answersTree.clad.toml"]);
    expect(service.requests).toEqual([]);
  });
});

describe("the file", () => {
  const YAML = `openapi: 3.1.0
info: { title: Shop, version: 2024-01-01 }
servers: [{ url: "https://{region}.example.com", variables: { region: { default: eu } } }]
x-shared: &paged
  parameters:
    - { name: country, in: query, schema: { type: [string, "null"], enum: [NO, SE] } }
paths:
  /orders:
    get:
      <<: *paged
      operationId: listOrders
      description: |
        Lists orders.
        Newest first.
`;

  test("may be YAML with anchors, a byte order mark and Windows line ends", async () => {
    const plain = await imported(YAML);
    expect(plain.request("listOrders", { country: "NO" }).url).toBe(
      "https://eu.example.com/orders?country=NO",
    );
    const again = await imported(`\ufeff${YAML.replaceAll("\n", "\r\n")}`, { project: plain.project });
    expect(again.imported).toMatchObject([{ status: "unchanged" }]);
    expect((await imported(`\ufeff\r\n${JSON.stringify(ORDERS)}`)).imported).toHaveLength(2);
  });

  const doubling = Array.from({ length: 40 }, (_, at) => `x-${at + 1}: &a${at + 1} [*a${at}, *a${at}]\n`);
  test.each([
    ["is not valid JSON: expected a value at line 2", '{\n"openapi": }'],
    ["is not valid YAML: duplicated mapping key at line 15", `${YAML}paths: {}`],
    ["is not an API description", "<html></html>"],
    ["is not UTF-8 text", Buffer.from(`\ufeff${YAML}`, "utf16le")],
    ["circular alias", `${YAML}x-loop: &loop [*loop]`],
    ["over 32 MiB once", `${YAML}x-a: &long ${"x".repeat(40_000)}\nx-b: [${Array(1000).fill("*long")}]`],
    ["over two million values", `${YAML}x-0: &a0 []\n${doubling.join("")}`],
  ])("is refused where it %s", async (cause, description) => {
    const project = temporaryFolder();
    await expect(imported(description, { project })).rejects.toThrow(cause);
    expect(filesIn(project)).toEqual(["description"]);
  });
});

describe("the project's files", () => {
  test("a second import updates only what it wrote and nobody has edited", async () => {
    const ids = ["edited", "windows", "linked", "taken", "foreign"];
    const version = (summary, names = ids) =>
      describing(Object.fromEntries(names.map((id) => [`/${id}`, { get: operation(id, { summary }) }])));
    const { project } = await imported(version("Old", ["edited", "windows"]));
    await imported({ ...version("Old", ["foreign"]), info: { title: "Bank", version: "1" } }, { project });
    const path = (name) => join(project, "tools", `${name}.clad.toml`);
    appendFileSync(path("edited"), "# Reviewed.\n");
    writeFileSync(path("windows"), readFileSync(path("windows"), "utf8").replaceAll("\n", "\r\n"));
    symlinkSync(join(project, "elsewhere"), path("linked"));
    writeFiles(project, {
      "tools/own.clad.toml": Object.values(httpTool("taken", "https://example.com"))[0],
    });

    const shop = await imported(version("New"), { project });
    expect(shop.imported).toMatchObject([{ name: "windows", status: "updated" }]);
    expect(shop.reasons).toEqual({
      edited: expect.stringContaining("was edited"),
      linked: expect.stringContaining("was kept"),
      taken: expect.stringContaining("tools/own.clad.toml already has"),
      foreign: expect.stringContaining("another source"),
    });
    expect(["edited", "windows", "foreign"].map((name) => shop.tool(name).description)).toEqual([
      "Old",
      "New",
      "Old",
    ]);
    expect(filesIn(project)).not.toContain("elsewhere");
  });

  test("a write that fails part of the way leaves the folder as it was", () => {
    const folder = temporaryFolder();
    writeFiles(folder, { old: "before" });
    mkdirSync(join(folder, "blocked"));
    const files = ["old", "new", "blocked"].map((name) => ({
      name,
      text: "after",
      replaces: name === "old",
    }));
    expect(() => writeAll(folder, files)).toThrow("EEXIST");
    expect(filesIn(folder)).toEqual(["blocked", "old"]);
    expect(readFileSync(join(folder, "old"), "utf8")).toBe("before");
  });

  test("the command imports what --only names, and nothing where one is unknown", async () => {
    const project = temporaryFolder();
    writeFiles(project, { "shop.json": JSON.stringify(ORDERS) });
    const run = (...ids) =>
      sekisho([
        "tools",
        "import",
        "openapi",
        join(project, "shop.json"),
        "--project",
        project,
        ...ids.flatMap((id) => ["--only", id]),
      ]);
    const refused = await run("listOrders", "createOrdr");
    expect(refused).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/Nothing was written.*createOrder/),
    });
    expect(filesIn(project)).toEqual(["shop.json"]);
    expect(await run("createOrder")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(
        "created tools/createOrder.clad.toml (write)\nImported 1 tool, and skipped 0.",
      ),
    });
  });
});
