import type { Command } from "commander";
import { gather, json, runs } from "./parts.ts";

const ONLY = "import only this; repeat it for more";

export function declareImport(tools: Command): void {
  const group = tools.command("import").description("write manifests from a description of the tools");
  group
    .command("openapi <file>")
    .description("one for each operation of a Swagger 2.0 or OpenAPI 3 file, in JSON or YAML")
    .option("--only <operation-id>", ONLY, gather)
    .option("--base-url <url>", "where requests go (default: the description's server)")
    .option("--secret <name>", "a secret or credential to send as a bearer token or API key")
    .addOption(json())
    .action(runs(async () => (await import("../import-openapi.ts")).openapi));
  group
    .command("mcp <server>")
    .description("one for each tool that a server of mcp-config.toml lists")
    .option("--only <tool>", ONLY, gather)
    .addOption(json())
    .action(runs(async () => (await import("../import-mcp.ts")).mcp));
}
