import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import type { SourceText } from "../protocol/diagnostic.ts";
import type { ToolSource } from "./agent.ts";
import type { Findings } from "./findings.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

const MAX_FILE_BYTES = 1024 * 1024;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Reads a project's files, by paths relative to its folder. With no folder, there are none. */
export class ProjectFiles {
  readonly #dir: string | undefined;
  readonly #findings: Findings;

  constructor(dir: string | undefined, findings: Findings) {
    this.#dir = dir;
    this.#findings = findings;
  }

  /** Undefined where the file is absent, or could not be read and was reported. */
  read(file: string): SourceText | undefined {
    return this.#attempt(file, (path) => {
      if (statSync(path).size <= MAX_FILE_BYTES) {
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
      .flatMap((name) => this.read(`${folder}/${name}`) ?? this.#vanished(`${folder}/${name}`));
  }

  toolSource(): ToolSource {
    return {
      manifests: this.readAll("tools", [".clad.toml"]),
      types: this.read("toolclad.toml"),
      scope: this.read("scope/scope.toml"),
    };
  }

  /** `env`, with the project's `.env` filling what is unset. */
  environment(env: Environment): Environment {
    return { ...parseEnv(this.read(".env")?.text ?? ""), ...env };
  }

  /** A policy behind a broken link must not pass for no policy. */
  #vanished(file: string): [] {
    if (!this.#findings.all.some((found) => found.file === file)) {
      this.#findings.error(
        { file, line: 1 },
        "unreadable",
        "The file is a link to nothing. Mend or remove it.",
      );
    }
    return [];
  }

  #attempt<Result>(file: string, work: (path: string) => Result): Result | undefined {
    if (this.#dir === undefined) return undefined;
    try {
      return work(join(this.#dir, file));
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
      }
      return undefined;
    }
  }
}
