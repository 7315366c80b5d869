import { importOpenApi, type OpenApiRequest } from "../import/openapi/import-openapi.ts";
import { type ImportOptions, printImport } from "./import-report.ts";

export async function openapi(options: ImportOptions & OpenApiRequest, file: string): Promise<number> {
  const { report, advice } = await importOpenApi(file, options);
  return printImport(report, options, advice);
}
