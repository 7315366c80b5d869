import { type Command, Option } from "commander";
import { json, runs } from "./parts.ts";

export const only = (what: string): Option =>
  new Option(`--only <${what}>`, "import only this; repeat it for more").argParser(
    (id: string, ids: string[] | undefined) => [...(ids ?? []), id],
  );

export function declareImport(tools: Command): void {
  const group = tools.command("import").description("write manifests from a description of the tools");
  group
    .command("openapi <file>")
    .description("one for each operation of a Swagger 2.0 or OpenAPI 3 file, in JSON or YAML")
    .addOption(only("operation-id"))
    .option("--base-url <url>", "where requests go (default: the description's server)")
    .option("--secret <name>", "a secret or credential to send as a bearer token or API key")
    .addOption(json())
    .action(runs(async () => (await import("../import-openapi.ts")).openapi));
  group
    .command("mcp <server>")
    .description("one for each tool that a server of mcp-config.toml lists")
    .addOption(only("tool"))
    .addOption(json())
    .action(runs(async () => (await import("../import-mcp.ts")).mcp));
}
