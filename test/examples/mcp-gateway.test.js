import { cpSync, existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { approve, connect, finished, INVOCATION, REPEAT } from "../support/gateway.js";
import { BUBBLEWRAP, CURL, describeWith, findProgram } from "../support/programs.js";
import { TOKEN, writeFiles } from "../support/project.js";
import { until } from "../support/until.js";
import { openExample, pendingApprovals } from "./support.js";

const PROGRAM = "mcp-server-filesystem";
const PACKAGE = "@modelcontextprotocol/server-filesystem";
const INSTALL = `npm install --prefix DIR ${PACKAGE}, and add DIR/node_modules/.bin to PATH`;

/** In place of the README's `npm install`, it copies that version from where it is already installed. */
function installServer(_settings, dir) {
  const modules = join(dir, "server/node_modules");
  cpSync(dirname(dirname(findProgram(PROGRAM))), modules, { recursive: true });
  const packageIn = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  expect(packageIn(join(modules, PACKAGE)).version).toBe(packageIn(dirname(modules)).dependencies[PACKAGE]);
}

describeWith({ ...BUBBLEWRAP, ...CURL, [PROGRAM]: INSTALL }, "the MCP gateway", () => {
  test("puts the official filesystem server behind policy and approval", async () => {
    const { dir, read, server, terminal, block, tryAgain } = await openExample("mcp-gateway", {
      secrets: { SEKISHO_TOKEN: TOKEN },
      connect: installServer,
    });
    expect((await terminal.run(block("curl"))).stdout).toContain("Customers may return anything");

    const client = await connect(server.url, { agent: "files", bridged: true });
    const use = (name, path, content) => client.callTool({ name, arguments: { path, content } });
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name).sort()).toEqual([
      "list_directory",
      "read_text_file",
      "write_draft",
      "write_file",
    ]);
    await use("write_draft", "drafts/new.md", "A draft.");
    expect(read("files/drafts/new.md")).toBe("A draft.");
    expect(JSON.stringify(await use("list_directory", "drafts"))).toContain("new.md");
    for (const refused of [
      await use("read_text_file", "payroll/salaries.csv"),
      await use("write_draft", "public/new.md", "Unasked."),
    ])
      expect(refused).toMatchObject({ isError: true, structuredContent: { code: "policy_denied" } });
    expect(existsSync(join(dir, "files/public/new.md"))).toBe(false);

    const before = read("files/public/faq.md");
    const publish = () => use("write_file", "public/faq.md", "Published.");
    const publishing = Promise.all([finished(publish), finished(publish)]);
    const { invocation_id } = await until(async () => (await pendingApprovals(server))[0]);
    expect(read("files/public/faq.md")).toBe(before);
    await approve(server, invocation_id);
    expect((await publishing).map(({ _meta }) => _meta[INVOCATION])).toEqual([invocation_id, invocation_id]);
    expect(read("files/public/faq.md")).toBe("Published.");

    writeFiles(dir, { "files/public/faq.md": "Edited since." });
    expect((await publish())._meta[REPEAT]).toBe(true);
    await tryAgain(invocation_id);
    expect(read("files/public/faq.md")).toBe("Edited since.");
  });
});
