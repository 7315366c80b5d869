// What settled runs are found by. A tag is a kind and a name, such as `tool` and `refund`.
import { type ActivityColumns, readActivity } from "../../journal/activity.ts";
import { outcomesOfUse, type RunOutcome } from "../../protocol/activity.ts";
import { withoutWrapping } from "../../protocol/ids.ts";
import { sha256 } from "../../system/hash.ts";
import type { InvocationRow } from "../records.ts";
import { all, type Operation, placeholders } from "../sql.ts";
import { addTags, removeTags } from "./tag-index.ts";

/** An outcome, or `succeeded`, is named by the tool that had it. With no name, it is that of the run as a whole. */
type TagKind =
  | RunOutcome
  | "state"
  | "agent"
  | "route"
  | "caller"
  | "thread"
  | "fact"
  | "policy"
  | "tool"
  | "succeeded"
  | "provider_answered"
  | "provider_credential_refused";
export type Tag = [kind: TagKind, name: string];

/** The columns whose value is a tag, with the column's name as its kind. */
const TAGGED_COLUMNS = ["thread", "caller", "route", "agent", "state"] as const;

export type Taggable = ActivityColumns & Pick<InvocationRow, "fact_terms" | (typeof TAGGED_COLUMNS)[number]>;
export const TAGGABLE_COLUMNS = `${TAGGED_COLUMNS.join(", ")}, fact_terms, activity, settled_at, reason, effects`;

/** A fact's value as it is searched for: of one length however long it is, and in any letter case. */
export function factTermOf(value: string): string {
  return sha256(withoutWrapping(value).toLowerCase()).slice(0, 20);
}

/** Some may come twice. */
export function tagsOf(row: Taggable): Tag[] {
  return [...columnTagsOf(row), ...factTagsOf(row), ...activityTagsOf(row)];
}

export function columnTagsOf(values: { [Column in (typeof TAGGED_COLUMNS)[number]]?: string | null }): Tag[] {
  return TAGGED_COLUMNS.map((column) => [column, values[column]]).filter(
    (tag): tag is Tag => typeof tag[1] === "string",
  );
}

function factTagsOf({ fact_terms }: Pick<InvocationRow, "fact_terms">): Tag[] {
  return fact_terms?.split(" ").map((term) => ["fact", term]) ?? [];
}

export function activityTagsOf(row: ActivityColumns): Tag[] {
  const { tools, outcomes, policies, providers } = readActivity(row);
  const tags = outcomes.map((outcome): Tag => [outcome, ""]);
  for (const policy of policies) tags.push(["policy", policy]);
  for (const [name, standing] of Object.entries(providers)) tags.push([`provider_${standing}`, name]);
  for (const use of tools) {
    tags.push(["tool", use.tool]);
    if (use.outcome === "succeeded") tags.push(["succeeded", use.tool]);
    for (const outcome of outcomesOfUse(use)) tags.push([outcome, use.tool]);
  }
  return tags;
}

/** For a tagged run that has gone from one of the states `from` to `to`. */
export function* retagState(id: number, from: readonly string[], to: string): Operation<void> {
  yield* removeTags([{ id, tags: from.map((state) => ["state", state]) }]);
  yield* addTags([{ id, tags: [["state", to]] }]);
}

/** To be called while the runs still have their `fact_terms`, which tell where their tags are. */
export function* untagFacts(ids: number[]): Operation<void> {
  const rows = yield* all<Pick<InvocationRow, "id" | "fact_terms">>(
    `SELECT id, fact_terms FROM invocations WHERE id IN (${placeholders(ids)}) ORDER BY id FOR UPDATE`,
    ...ids,
  );
  yield* removeTags(rows.map((row) => ({ id: row.id, tags: factTagsOf(row) })));
}
