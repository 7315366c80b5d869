import { type Command, Option } from "commander";

export const only = (what: string): Option =>
  new Option(`--only <${what}>`, "import only this; repeat it for more").argParser(
    (id: string, ids: string[] | undefined) => [...(ids ?? []), id],
  );

export function declareImport(tools: Command): void {
  tools.command("import").description("write manifests from a description of the tools");
}
