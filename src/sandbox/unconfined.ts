import { mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SetupError } from "../system/setup-error.ts";
import type { Controller } from "./cgroups.ts";
import type { Driver } from "./driver.ts";
import { findProgram } from "./host.ts";
import { HostLimiter } from "./rlimits.ts";

/** Tier `none`: a clean environment and the limits, with no isolation. */
export function openUnconfined(controlled: ReadonlySet<Controller>): Driver {
  const limiter = new HostLimiter(controlled);
  const unenforced = [
    'With tier = "none" a command can use the network and every file that the server can, the signing key included, and tmp_mb is not enforced.',
    ...limiter.unenforced(false),
  ];
  if (controlled.size === 0) unenforced.push("A process that leaves its process group outlives its call.");
  return {
    root: "unconfined",
    unenforced,
    advice: "Commands need a POSIX system with /bin/sh.",
    prepare(job) {
      const folder = join(tmpdir(), `sekisho-${job.id}`);
      const env = { PATH: process.env.PATH, ...job.env, HOME: folder, TMPDIR: folder };
      const [name = "", ...args] = job.argv;
      const program = findProgram(name, env.PATH);
      if (!program) {
        throw new SetupError(
          `The program ${JSON.stringify(name)} is missing or not executable. Install it, or give its absolute path.`,
        );
      }
      mkdirSync(folder, { mode: 0o700 });
      return {
        argv: [...limiter.prefix(job.limits), program, ...args],
        env,
        cwd: job.unconfinedFolder ?? folder,
        folder,
        groupLimits: job.limits,
      };
    },
  };
}
