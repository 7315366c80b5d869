// The two places from which commands read runs whole: the project's store, and an export.
import { open } from "node:fs/promises";
import { type ExportLine, exportLineSchema, exportLines, keysIn } from "../admin/export.ts";
import { inspectRun } from "../admin/inspect.ts";
import type { Storage } from "../lifecycle/storage.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { SetupError } from "../system/setup-error.ts";
import { uuidArgument } from "./arguments.ts";
import { fileError, unwrap } from "./output.ts";

export interface Selection {
  id?: string;
  agent?: string;
  /** In milliseconds since the epoch. */
  since?: number;
  until?: number;
}

export async function* storedLines(storage: Storage, selection: Selection): AsyncGenerator<ExportLine> {
  const { id, agent, since: sinceMs = 0, until: untilMs = Number.MAX_SAFE_INTEGER } = selection;
  if (id === undefined) return yield* exportLines(storage, keysIn(storage, { agent, sinceMs, untilMs }));
  const key = uuidArgument("--id", id);
  const { evidence, inspection } = unwrap(await inspectRun(storage, key));
  if (!evidence) {
    throw new SetupError(
      `This run has no journal: it ${inspection.pruned_at ? "has been pruned" : "has not started"}.`,
    );
  }
  yield* exportLines(storage, [[key]]);
}

export async function* fileLines(path: string): AsyncGenerator<ExportLine> {
  let number = 0;
  try {
    for await (const text of (await open(path)).readLines()) {
      number++;
      if (text.trim() === "") continue;
      const parsed = parseJson(text.trim());
      const line = parsed.ok ? exportLineSchema.safeParse(parsed.value).data : undefined;
      if (!line)
        throw new SetupError(
          `${path}:${number} is not a whole line of sekisho audit export. Export the runs again.`,
        );
      yield line;
    }
  } catch (error) {
    throw fileError(error, `${path} cannot be read`, "Check the path and its permissions.");
  }
}
