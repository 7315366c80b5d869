import { z } from "zod";
import type { Rules } from "../gate/judge.ts";
import type { RunInput } from "../gate/run-log.ts";
import type { DefinitionHashes, Started } from "../journal/events.ts";
import { RunState } from "../journal/run-state.ts";
import { type FaultCode, verifyJournal } from "../journal/verify.ts";
import type { Agent } from "../project/agent.ts";
import { thawAgent } from "../project/thaw.ts";
import { parseJson } from "../protocol/parse-json.ts";
import type { RunControl } from "../run/control.ts";
import { failure, outage } from "../run/ending.ts";
import { DamagedBlobError, openBlob } from "../store/blob.ts";
import type { TakenRun } from "../store/operations/queue.ts";
import type { Hold } from "../store/records.ts";
import { auditOfEnded } from "./audit.ts";
import { conclude, drive, startedEventOf } from "./drive.ts";
import type { Host } from "./host.ts";
import type { Term } from "./lease.ts";
import { EMPTY_HEAD, StoredLog } from "./stored-log.ts";

const MAX_THAWED_AGENTS = 32;
const UNKNOWN_KEY_DELAY_MS = 5000;
const definitionSchema = z.object({ agent: z.string(), tools: z.string(), policies: z.string() });

/** Starts or continues the detached runs that the queue hands to this process. */
export class Resumer {
  readonly #host: Host;
  readonly #thawed = new Map<string, Agent>();

  constructor(host: Host) {
    this.#host = host;
  }

  async resume(taken: TakenRun, term: Term, control: RunControl): Promise<void> {
    const { storage, logger } = this.#host;
    const { id, key, epoch, request_id } = taken.invocation;
    const hold = { id, key, epoch };
    try {
      await this.#continue(taken, hold, term, control);
    } catch (error) {
      if (!(error instanceof DamagedBlobError)) throw error;
      logger.error(
        { request_id, invocation_id: key, error: error.message },
        "a queued run cannot be verified",
      );
      if (error.cause === ("unknown_key" satisfies FaultCode))
        await storage.store.returnRun(hold, UNKNOWN_KEY_DELAY_MS);
      else await storage.store.quarantineRun(hold);
    }
  }

  async #continue(taken: TakenRun, hold: Hold, term: Term, control: RunControl): Promise<void> {
    const { project, services } = this.#host;
    const log = this.#openLog(taken, hold, term);
    const { invocation } = taken;
    // Once there is a journal, what it signed counts, and not the row.
    const hashes = log.state.started?.definition ?? readDefinition(invocation.definition);
    const input = openBlob<RunInput>(log.state.started?.input ?? invocation.input_hash, taken.input);
    const today = project.agents.get(log.state.started?.agent ?? invocation.agent);
    const isCurrent = today !== undefined && nameOf(today.definition) === nameOf(hashes);
    const agent = isCurrent ? today : await this.#thaw(hashes, hold);
    const rules: Rules[] = [{ toolbox: agent.toolbox, agent }];

    const isFirstTime = !log.state.started;
    if (isFirstTime) log.record(startedEventOf(invocation, agent, true));
    if (!isCurrent) {
      rules.push({ toolbox: project.toolbox, agent: today });
      this.#recordDeploy(log, today);
    } else if (!isFirstTime) log.record({ type: "resumed" });

    const started = log.state.started as Started;
    const refusal = await this.#refusalOf(agent);
    const result = refusal
      ? await conclude(
          log,
          outage(log.state.outageSinceMs, failure("agent_unavailable", refusal)).ending,
          agent,
        )
      : await drive(this.#host, { started, agent, input, rules, log, control, services });
    if (!result) return;
    await auditOfEnded(this.#host, started, log.journal);
    this.#warnIfHookIsGone(started);
  }

  /** Journals today's sources, which the run's further steps must pass as well as its own. */
  #recordDeploy(log: StoredLog, today: Agent | undefined): void {
    const { toolBlob, policyBlob } = this.#host.project.toolbox;
    for (const blob of today?.blobs ?? [toolBlob, policyBlob]) log.keep(blob, "shared");
    const current = { agent: today?.definition.agent, tools: toolBlob.hash, policies: policyBlob.hash };
    log.record({ type: "resumed", current });
  }

  #warnIfHookIsGone({ origin, route, request_id }: Started): void {
    const { project, logger } = this.#host;
    if (origin !== "hook" || project.hooks.some(({ settings }) => route === `hook:${settings.name}`)) return;
    logger.warn({ request_id, route }, "the run's hook is gone, so its result is stored and sent nowhere");
  }

  #openLog({ invocation, journal }: TakenRun, hold: Hold, term: Term): StoredLog {
    if (invocation.line_count === 0) {
      return new StoredLog(this.#host, term, { hold, journal, state: new RunState(), head: EMPTY_HEAD });
    }
    const verified = verifyJournal(journal, invocation.run_id, this.#host.storage.keyring, "last");
    if (!verified.ok) throw new DamagedBlobError(verified.fault, { cause: verified.code });
    const state = RunState.of(verified.payloads);
    const isWhole = verified.head.sequence === invocation.line_count && !state.terminated;
    if (!isWhole || state.started?.invocation_id !== invocation.key) {
      throw new DamagedBlobError("The stored journal is not that of this unfinished run.");
    }
    return new StoredLog(this.#host, term, { hold, journal, state, head: verified.head });
  }

  async #thaw(hashes: DefinitionHashes, { id }: Hold): Promise<Agent> {
    const { storage, project } = this.#host;
    const name = nameOf(hashes);
    const agent =
      this.#thawed.get(name) ??
      (await thawAgent(hashes, (hash) => storage.store.readBlob(id, hash), project.mcpServers));
    if (this.#thawed.size >= MAX_THAWED_AGENTS) this.#thawed.clear();
    this.#thawed.set(name, agent);
    return agent;
  }

  async #refusalOf(agent: Agent): Promise<string | undefined> {
    const { refusals, tiers } = this.#host.project;
    if ((await tiers.probeFor(agent))?.available === false)
      return `This host cannot give the ${agent.tier} sandbox.`;
    return refusals.get(agent.name);
  }
}

/** Any other error would put the run back at the head of its queue, for ever. */
function readDefinition(stored: string): DefinitionHashes {
  const parsed = parseJson(stored);
  const hashes = parsed.ok && definitionSchema.safeParse(parsed.value).data;
  if (!hashes) throw new DamagedBlobError("The stored run does not name its agent, tools and policies.");
  return hashes;
}

function nameOf({ agent, tools, policies }: DefinitionHashes): string {
  return agent + tools + policies;
}
