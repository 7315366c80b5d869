import { type Command, Option } from "commander";
import { RUN_OUTCOMES } from "../../protocol/activity.ts";
import { PERIOD_NAMES } from "../../protocol/periods.ts";
import { APPROVAL_STATES, DELIVERY_STATUSES, INVOCATION_STATES } from "../../protocol/states.ts";
import { gather, json, limit, publicKeys, runKey, runs } from "./parts.ts";
import { byAgentAndTime, selecting } from "./selection.ts";

export function declareRecords(program: Command): void {
  declareAudit(program);
  declareInvocation(program);
  declareApprovals(program);
  declareDeliveries(program);
  declareCharts(program);
}

function declareAudit(program: Command): void {
  const audit = program.command("audit").description("verify and export journals");
  audit
    .command("inspect <file>")
    .description(
      "verify a journal offline; exits 0 complete, 2 authentic but incomplete or in doubt, 1 invalid",
    )
    .requiredOption("--run-id <uuid>", "the run that the journal must be of")
    .addOption(publicKeys().makeOptionMandatory())
    .addOption(json().hideHelp())
    .action(runs(async () => (await import("../audit-inspect.ts")).auditInspect));
  selecting(audit.command("export"))
    .description("write journals, with all that they name and any receipt, as JSON lines")
    .option("--out <file>", "a new file to write (default: standard output)")
    .addOption(json().hideHelp())
    .action(runs(async () => (await import("../audit-export.ts")).auditExport));
  audit
    .command("verify <file>")
    .description("verify an export offline; exits as audit inspect does, for its worst run")
    .addOption(publicKeys().makeOptionMandatory())
    .addOption(json().hideHelp())
    .action(runs(async () => (await import("../audit-verify.ts")).auditVerify));
}

function declareInvocation(program: Command): void {
  const invocation = program.command("invocation").description("look at and act on stored runs");
  byAgentAndTime(invocation.command("list"))
    .description("list runs, newest first")
    .addOption(new Option("--state <state>", "only runs in this state").choices(INVOCATION_STATES))
    .option("--route <route>", "only runs from this route, such as hook:disputes")
    .addOption(new Option("--outcome <outcome>", "only runs in which this happened").choices(RUN_OUTCOMES))
    .option("--tool <name>", "only runs that called this tool; an --outcome must then be its own")
    .option("--policy <name>", "only runs in which this policy decided something")
    .option("--caller <name>", "only this caller's runs, such as caller:billing")
    .option("--thread <id>", "only this thread's runs")
    .option(
      "--search <text>",
      "any id of a run, a key's first eight characters, a fact's value or a thread's key",
    )
    .addOption(limit())
    .addOption(json())
    .action(runs(async () => (await import("../invocation.ts")).list));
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
    .command("cancel")
    .description("end a run, once any write that it has under way is over")
    .addOption(runKey())
    .addOption(json().hideHelp())
    .action(runs(async () => (await import("../invocation-cancel.ts")).cancel));
  invocation
    .command("retry")
    .description("queue a new run on the input of a detached one that ended with no effects")
    .addOption(runKey())
    .addOption(json().hideHelp())
    .action(runs(async () => (await import("../invocation-retry.ts")).retry));
  invocation
    .command("rerun")
    .description("rehearse a run's input under today's project, with no write, and show what differs")
    .addOption(runKey())
    .addOption(json())
    .action(runs(async () => (await import("../invocation-rerun.ts")).rerunInvocation));
  invocation
    .command("erase")
    .description("remove the content of runs that have ended, for good; exits 2 where some is left")
    .option("--id <key>", "the run with this Idempotency-Key, and its retries", gather)
    .option("--thread <key or id>", "every run of this thread", gather)
    .option("--fact <name=value>", "every run whose hook gave this fact this value", gather)
    .option("--dry-run", "only list what would be erased")
    .addOption(json())
    .action(runs(async () => (await import("../invocation-erase.ts")).eraseContent));
}

function declareCharts(program: Command): void {
  program
    .command("charts")
    .description("count the runs that ended lately, with their tool calls, approvals and cost")
    .addOption(new Option("--period <period>", "how far back").choices(PERIOD_NAMES).default("24h"))
    .option("--agent <name>", "only this agent's runs")
    .addOption(json())
    .action(runs(async () => (await import("../charts.ts")).charts));
}

function declareDeliveries(program: Command): void {
  program
    .command("deliveries")
    .description("look at what hooks received")
    .command("list")
    .description("list deliveries, refused ones included, newest first")
    .addOption(new Option("--status <status>", "only those with this status").choices(DELIVERY_STATUSES))
    .option("--route <route>", "only this hook's, such as hook:disputes")
    .option("--search <id>", "a key, a request_id or the sender's id")
    .addOption(limit())
    .addOption(json())
    .action(runs(async () => (await import("../deliveries.ts")).list));
}

function declareApprovals(program: Command): void {
  const approvals = program.command("approvals").description("decide the calls that wait for a person");
  approvals
    .command("list")
    .description("list approvals with their exact calls: pending ones by expiry, others oldest first")
    .addOption(
      new Option("--state <state>", "only those in this state").choices(APPROVAL_STATES).default("pending"),
    )
    .option("--agent <name>", "only this agent's pending ones")
    .option(
      "--search <text>",
      "only pending ones with these words in the call or its run, or this fact or id",
    )
    .addOption(limit())
    .addOption(json())
    .action(runs(async () => (await import("../approvals.ts")).list));
  for (const [verb, description] of [
    ["approve", "let one exact call run, once"],
    ["deny", "refuse a call; the agent is told, and its run goes on"],
  ] as const) {
    approvals
      .command(`${verb} [id]`)
      .description(description)
      .option("--id <id>", "the approval's id, in place of the argument")
      .option(
        "--reason <text>",
        verb === "deny" ? "why, for the agent and the journal" : "why, for the journal",
      )
      .option("--approver <name>", "your name, recorded beside your user name")
      .addOption(json())
      .action(runs(async () => (await import("../approvals.ts"))[verb]));
  }
}
