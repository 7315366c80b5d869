import { lstatSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { existingProjectFolder, MAX_FILE_BYTES, ProjectFiles } from "../project/files.ts";
import { Findings } from "../project/findings.ts";
import type { SourceText } from "../protocol/diagnostic.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { SetupError } from "../system/setup-error.ts";
import { readToml } from "../system/toml.ts";
import { visible } from "../system/visible.ts";
import { RESERVED_NAMES } from "../toolclad/compile-tool.ts";
import { loadTools } from "../toolclad/load-tools.ts";
import { type Candidate, Unimportable } from "./candidate.ts";
import { authorOf, manifestText } from "./manifest-text.ts";
import { safeNames } from "./names.ts";
import { type NewFile, writeAll } from "./write-files.ts";

const MAX_TOTAL_CHARACTERS = 64 * 1024 * 1024;

interface ImportRequest {
  project: string;
  /** Such as `the MCP server "files"`. It must be the same when the import is repeated. */
  source: string;
  /** All that the source has, so that a name does not depend on `only`. */
  candidates: readonly Candidate[];
  only?: readonly string[];
}

export interface ImportReport {
  imported: { id: string; name: string; file: string; status: Status; effect: string; notes: string[] }[];
  skipped: { id: string; reason: string }[];
}

type Status = "created" | "updated" | "unchanged";

/** Writes a manifest for each candidate that can have one. Where it throws, nothing was written. */
export function importTools({ project, source, candidates, only }: ImportRequest): ImportReport {
  const folder = new ToolFolder(existingProjectFolder(project));
  const ids = candidates.map(({ id }) => id);
  const names = safeNames(ids, [...RESERVED_NAMES]);
  const repeated = new Set(ids.toSorted().filter((id, at, sorted) => id === sorted[at - 1]));
  const chosen = chosenIds(ids, only, source);
  const report: ImportReport = { imported: [], skipped: [] };
  const files: NewFile[] = [];
  let characters = 0;
  for (const [at, candidate] of candidates.entries()) {
    const { id } = candidate;
    if (!chosen.has(id)) continue;
    try {
      if (repeated.has(id)) throw new Unimportable("The source gives this name to more than one tool.");
      const name = names[at] ?? "";
      const origin = `${source}: ${id}`;
      const draft = candidate.draft();
      const manifest = { file: `tools/${name}.clad.toml`, text: manifestText(name, origin, draft) };
      characters += manifest.text.length;
      const status = folder.statusOf(name, manifest, origin);
      checkLoads(manifest);
      const { effect, notes = [] } = draft;
      report.imported.push({ id, name, file: manifest.file, status, effect, notes });
      if (status !== "unchanged") {
        files.push({ name: `${name}.clad.toml`, text: manifest.text, replaces: status === "updated" });
      }
    } catch (error) {
      if (!(error instanceof Unimportable)) throw error;
      report.skipped.push({ id, reason: error.message });
    }
    if (characters > MAX_TOTAL_CHARACTERS) {
      throw new SetupError(
        "The manifests would be over 64 MiB, so nothing was written. Pick some with --only.",
      );
    }
  }
  folder.write(files);
  return report;
}

function chosenIds(ids: readonly string[], only: readonly string[] | undefined, source: string): Set<string> {
  const unknown = only?.find((id) => !ids.includes(id));
  if (unknown === undefined) return new Set(only ?? ids);
  const advice = didYouMean(unknown, ids) || " Check its spelling.";
  throw new SetupError(visible(`Nothing was written, since "${unknown}" is not in ${source}.${advice}`));
}

/** One manifest that does not load would stop the whole project. */
function checkLoads(manifest: SourceText): void {
  if (Buffer.byteLength(manifest.text) > MAX_FILE_BYTES)
    throw new Unimportable("Its manifest would be over 1 MiB.");
  const fault = loadTools({ manifests: [manifest] }).diagnostics.find(({ severity }) => severity === "error");
  if (fault) throw new Unimportable(`Its manifest would not load: ${fault.message}`);
}

const namedSchema = z.looseObject({ tool: z.looseObject({ name: z.string() }) });

/** The project's `tools/`, as it was before the import. */
class ToolFolder {
  readonly #project: string;
  readonly #texts = new Map<string, string>();
  readonly #fileOfTool = new Map<string, string>();

  constructor(project: string) {
    this.#project = project;
    for (const manifest of new ProjectFiles(project, new Findings()).toolSource().manifests) {
      this.#texts.set(manifest.file, manifest.text);
      const name = readToml(manifest, namedSchema).value?.tool.name;
      if (name !== undefined) this.#fileOfTool.set(name, manifest.file);
    }
  }

  statusOf(name: string, { file, text }: SourceText, origin: string): Status {
    const other = this.#fileOfTool.get(name) ?? file;
    if (other !== file) throw new Unimportable(`${other} already has a tool named ${name}, and was kept.`);
    const present = this.#texts.get(file);
    if (present === text) return "unchanged";
    if (present === undefined && !this.#holds(file)) return "created";
    const author = authorOf(present ?? "", origin);
    if (author === "this import") return "updated";
    const cause = author === "a person" ? "was edited or written by hand" : "came from another source";
    throw new Unimportable(`${file} ${cause}, and was kept. To replace it, move it away and import again.`);
  }

  write(files: readonly NewFile[]): void {
    const folder = join(this.#project, "tools");
    try {
      writeAll(folder, files);
    } catch (error) {
      const { code, syscall } = error as NodeJS.ErrnoException;
      if (!syscall) throw error;
      throw new SetupError(
        `${folder} cannot be written (${code}), and was left as it was. Check that it is a writable folder with room.`,
      );
    }
  }

  #holds(file: string): boolean {
    try {
      return Boolean(lstatSync(join(this.#project, file)));
    } catch {
      // Any cause but absence shows again, and is reported, when the file is written.
      return false;
    }
  }
}
