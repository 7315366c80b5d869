import { accessSync, constants, existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe } from "vitest";

/** The full path of a program on PATH or in one of `extraFolders`. */
export function findProgram(name, extraFolders = []) {
  return [...(process.env.PATH ?? "").split(delimiter), ...extraFolders]
    .map((folder) => join(folder, name))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

/** A suite that needs programs, given as `{ name: how to install it }`. Without one it skips and says so. */
export function describeWith(programs, title, suite, extraFolders = []) {
  const missing = Object.keys(programs).filter((name) => !findProgram(name, extraFolders));
  if (missing.length === 0) return describe(title, suite);
  const advice = missing.map((name) => `${name} is absent; install it with: ${programs[name]}`).join(". ");
  return skip(title, advice, suite);
}

/** The same, for a suite that also needs root. */
export function describeAsRootWith(programs, title, suite) {
  const isReady = Object.keys(programs).every((name) => findProgram(name));
  if (isReady && process.getuid() !== 0) return skip(title, "it needs root", suite);
  return describeWith(programs, title, suite);
}

/** The same, for files that are not found by PATH, given as `{ variable that names one: how to install it }`. */
export function describeWithPaths(paths, title, suite) {
  const missing = Object.keys(paths).filter((name) => !existsSync(process.env[name] ?? ""));
  if (missing.length === 0) return describe(title, suite);
  return skip(title, missing.map((name) => `${name} is absent; set it to ${paths[name]}`).join(". "), suite);
}

function skip(title, advice, suite) {
  console.warn(`Skipping "${title}": ${advice}`);
  return describe.skip(`${title} (${advice})`, suite);
}

export const BUBBLEWRAP = { bwrap: "apt-get install bubblewrap" };
export const CURL = { curl: "apt-get install curl" };
export const NODE_24 = { NODE_24: "DIR/bin/node, after: micromamba create -p DIR -c conda-forge nodejs=24" };
