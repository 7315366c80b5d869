import { lstatSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import type { SourceText } from "../protocol/diagnostic.ts";
import type { Environment } from "../secrets/resolved.ts";
import { SetupError } from "../system/setup-error.ts";
import type { ToolSource } from "./agent.ts";
import { readEnvFile } from "./env-file.ts";
import { Findings } from "./findings.ts";

export const MAX_FILE_BYTES = 1024 * 1024;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Reads a project's files, by paths relative to its folder. With no folder, there are none. */
export class ProjectFiles {
  readonly #dir: string | undefined;
  readonly #findings: Findings;
  readonly #onRead: ((path: string) => void) | undefined;

  constructor(dir: string | undefined, findings: Findings, onRead?: (path: string) => void) {
    this.#onRead = onRead;
    this.#dir = dir;
    this.#findings = findings;
  }

  /** Undefined where the file is absent, or could not be read and was reported. */
  read(file: string): SourceText | undefined {
    return this.#attempt(file, (path) => {
      const stats = statSync(path);
      // Reading a named pipe or a device could wait for ever.
      if (!stats.isFile()) {
        const message = "It is not an ordinary file, but a folder, pipe or device. Replace or remove it.";
        this.#findings.error({ file, line: 1 }, "unreadable", message);
        return undefined;
      }
      if (stats.size <= MAX_FILE_BYTES) {
        // One checkout must hash like another, or a deploy from Windows would turn retries into conflicts.
        return { file, text: utf8.decode(readFileSync(path)).replace(/\r\n?/g, "\n") };
      }
      this.#findings.error(
        { file, line: 1 },
        "file_too_large",
        "The file is over 1 MiB. Split or shorten it.",
      );
      return undefined;
    });
  }

  /** The files directly in `folder` with one of `endings`, in name order. Editors' hidden files are left out. */
  readAll(folder: string, endings: readonly string[]): SourceText[] {
    return (this.#attempt(folder, (path) => readdirSync(path)) ?? [])
      .filter(
        (name) => !name.startsWith(".") && endings.some((ending) => name.toLowerCase().endsWith(ending)),
      )
      .sort()
      .flatMap((name) => this.read(`${folder}/${name}`) ?? []);
  }

  toolSource(): ToolSource {
    return {
      manifests: this.readAll("tools", [".clad.toml"]),
      types: this.read("toolclad.toml"),
      scope: this.read("scope/scope.toml"),
    };
  }

  /** The path of everything below `folder` that is not hidden. It only informs, so it reports no fault. */
  listBelow(folder: string): string[] {
    const unreported = new ProjectFiles(this.#dir, new Findings());
    return (
      unreported.#attempt(folder, (path) => readdirSync(path, { recursive: true, encoding: "utf8" })) ?? []
    )
      .map((name) => `${folder}/${name.replaceAll(sep, "/")}`)
      .filter((file) => !file.includes("/."));
  }

  /** `env`, with the project's `.env` filling what is unset. */
  environment(env: Environment): Environment {
    const source = this.read(".env");
    const set = Object.entries(env).filter(([, value]) => value !== undefined);
    return Object.fromEntries([...(source ? readEnvFile(source, this.#findings) : []), ...set]);
  }

  #attempt<Result>(file: string, work: (path: string) => Result): Result | undefined {
    if (this.#dir === undefined) return undefined;
    const path = join(this.#dir, file);
    this.#onRead?.(path);
    try {
      return work(path);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      const place = { file, line: 1 };
      if (code === "ERR_ENCODING_INVALID_ENCODED_DATA") {
        this.#findings.error(place, "syntax_error", "The file is not UTF-8 text. Save it as UTF-8.");
      } else if (code !== "ENOENT") {
        this.#findings.error(
          place,
          "unreadable",
          `It cannot be read (${code}). Check its kind and permissions.`,
        );
      } else if (lstatSync(path, { throwIfNoEntry: false })) {
        // Policies or settings behind a broken link must not pass for none.
        this.#findings.error(place, "unreadable", "It is a link to nothing. Mend or remove it.");
      }
      return undefined;
    }
  }
}

/** The absolute path of a project's folder. */
export function existingProjectFolder(dir: string): string {
  const path = resolve(dir);
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return path;
  throw new SetupError(
    `The project folder ${path} does not exist. Check the path, or make it with sekisho init.`,
  );
}
