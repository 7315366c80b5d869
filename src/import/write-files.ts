import { linkSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface NewFile {
  name: string;
  text: string;
  replaces: boolean;
}

/** Puts every file in `folder`, or leaves it as it was. No reader ever sees part of a file. */
export function writeAll(folder: string, files: readonly NewFile[]): void {
  if (files.length === 0) return;
  mkdirSync(folder, { recursive: true });
  // It is hidden, so a project never loads what a killed import left there.
  const staging = mkdtempSync(join(folder, ".import-"));
  const undo: (() => void)[] = [];
  try {
    for (const { name, text } of files) writeFileSync(join(staging, name), text);
    for (const { name, replaces } of files) {
      const [staged, target, former] = [
        join(staging, name),
        join(folder, name),
        join(staging, `${name}.old`),
      ];
      if (replaces) {
        linkSync(target, former);
        renameSync(staged, target);
        undo.push(() => renameSync(former, target));
      } else {
        // Unlike a rename, this fails where a file has appeared meanwhile.
        linkSync(staged, target);
        undo.push(() => rmSync(target));
      }
    }
  } catch (error) {
    for (const step of undo) step();
    throw error;
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}
