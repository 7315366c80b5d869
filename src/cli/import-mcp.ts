import { importMcp } from "../import/mcp/import-mcp.ts";
import { type ImportOptions, printImport } from "./import-report.ts";

export async function mcp(options: ImportOptions, server: string): Promise<number> {
  return printImport(await importMcp(server, { ...options, env: process.env }), options);
}
