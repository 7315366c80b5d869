// Reads back what the store holds of a run. Whatever does not verify is a `DamagedBlobError`.
import { z } from "zod";
import type { DefinitionHashes } from "../journal/events.ts";
import type { Keyring } from "../journal/keys.ts";
import { FIRST_PREVIOUS_HASH } from "../journal/line.ts";
import { RunState } from "../journal/run-state.ts";
import { verifyInSteps } from "../journal/verify.ts";
import type { Agent } from "../project/agent.ts";
import { perProject } from "../project/per-project.ts";
import type { Project } from "../project/project.ts";
import { thawAgent } from "../project/thaw.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { DamagedBlobError } from "../store/blob.ts";
import type { TakenRun } from "../store/operations/queue.ts";
import type { NewInvocation } from "../store/records.ts";
import { withPauses } from "../system/steps.ts";
import type { StoredJournal, StoredLog } from "./stored-log.ts";

const MAX_THAWED_AGENTS = 32;
const definitionSchema = z.object({ agent: z.string(), tools: z.string(), policies: z.string() });
/** For each project, since an agent's tools are compiled against its MCP servers. */
const thawedUnder = perProject(() => new Map<string, Agent>());

/** Another key signed the journal, as on a node that missed a key rotation. Another node may know that key. */
export class UnknownKeyError extends DamagedBlobError {}

export function emptyJournal(): StoredJournal {
  return { text: "", state: new RunState(), head: { sequence: 0, previousHash: FIRST_PREVIOUS_HASH } };
}

export async function recoverJournal(
  { invocation, journal: text }: TakenRun,
  keyring: Keyring,
): Promise<StoredJournal> {
  const { id, key, epoch, run_id, line_count } = invocation;
  const hold = { id, key, epoch };
  if (line_count === 0) return { ...emptyJournal(), hold };
  const verified = await withPauses(verifyInSteps(text, run_id, keyring, "last"));
  if (!verified.ok)
    throw new (verified.code === "unknown_key" ? UnknownKeyError : DamagedBlobError)(verified.fault);
  const state = RunState.of(verified.payloads);
  if (verified.head.sequence !== line_count || state.terminated || state.started?.invocation_id !== key)
    throw new DamagedBlobError("The stored journal is not that of this unfinished run.");
  return { hold, text, state, head: verified.head };
}

/** The agent that the run is frozen to. Once there is a journal, what it signed counts, and not the row. */
export async function recoverAgent(
  invocation: NewInvocation,
  log: StoredLog,
  project: Project,
): Promise<Agent> {
  const { started } = log.state;
  const hashes = started?.definition ?? readDefinition(invocation.definition);
  const name = definitionName(hashes);
  const today = project.agents.get(started?.agent ?? invocation.agent);
  if (today && definitionName(today.definition) === name) return today;
  const agents = thawedUnder(project);
  const agent =
    agents.get(name) ?? (await thawAgent(hashes, (hash) => log.readText(hash), project.mcpServers));
  if (agents.size >= MAX_THAWED_AGENTS) agents.clear();
  agents.set(name, agent);
  return agent;
}

/** Any other error would put the run back at the head of its queue. */
function readDefinition(stored: string): DefinitionHashes {
  const parsed = parseJson(stored);
  const hashes = parsed.ok && definitionSchema.safeParse(parsed.value).data;
  if (!hashes) throw new DamagedBlobError("The stored run does not name its agent, tools and policies.");
  return hashes;
}

export function definitionName({ agent, tools, policies }: Partial<DefinitionHashes>): string {
  return [agent, tools, policies].join();
}
