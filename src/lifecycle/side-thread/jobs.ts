import type { KeyObject } from "node:crypto";
import { keepJournalCopy } from "../../journal/copy.ts";
import { signWith } from "../../journal/keys.ts";
import { authorize } from "../../policy/cedar/authorize.ts";

/** Each takes and gives plain data, and is safe to do twice. So it is all one which thread does it. */
export interface Jobs {
  sign(text: string): string;
  authorize: typeof authorize;
  keepJournalCopy: typeof keepJournalCopy;
}

export type Job = [name: keyof Jobs, args: unknown[]];

export function jobsWith(signingKey: KeyObject): Jobs {
  return { sign: (text) => signWith(signingKey, text), authorize, keepJournalCopy };
}

export function perform(jobs: Jobs, [name, args]: Job): unknown {
  return (jobs[name] as (...args: unknown[]) => unknown)(...args);
}
