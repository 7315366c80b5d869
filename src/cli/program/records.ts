import type { Command } from "commander";
import { json, runKey, runs } from "./parts.ts";

export function declareRecords(program: Command): void {
  const audit = program.command("audit").description("verify and export journals");
  audit
    .command("inspect <file>")
    .description(
      "verify a journal offline; exits 0 complete, 2 authentic but incomplete or in doubt, 1 invalid",
    )
    .requiredOption("--run-id <uuid>", "the run that the journal must be of")
    .requiredOption(
      "--public-key <hex>",
      "a trusted key; repeat it for a run that spans a rotation",
      (key: string, keys: string[] = []) => [...keys, key],
    )
    .addOption(json().hideHelp())
    .action(runs(async () => (await import("../audit-inspect.ts")).auditInspect));

  const invocation = program.command("invocation").description("look at and act on stored runs");
  invocation
    .command("inspect")
    .description("print a run's state, its calls in doubt and its snapshot_hash, as JSON")
    .addOption(runKey())
    .addOption(json().hideHelp())
    .action(runs(async () => (await import("../invocation.ts")).inspect));
  invocation
    .command("reconcile")
    .description("record what became of an unresolved run")
    .addOption(runKey())
    .requiredOption("--review <file>", "JSON: snapshot_hash, outcome, rationale, evidence, effects_stopped")
    .addOption(json().hideHelp())
    .action(runs(async () => (await import("../invocation.ts")).reconcile));
  invocation
    .command("retry")
    .description("queue a new run on the input of a detached one that failed with no effects")
    .addOption(runKey())
    .addOption(json().hideHelp())
    .action(runs(async () => (await import("../invocation-retry.ts")).retry));
}
