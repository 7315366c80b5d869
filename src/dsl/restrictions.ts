import type { Setting, Unenforced } from "./syntax.ts";

const NAMES = /^(?:requires|network_policy|constraints|resources|policy|policies|tools)(?:\.|$)/i;
const PREFIXES = /^(?:security\.|(?:allow|allowed|deny|denied|blocked|forbidden|require|requires)_)/i;

/** Whether an attribute restricts the agent, so that ignoring it needs the operator's consent. */
export function isRestriction(key: string): boolean {
  return NAMES.test(key) || PREFIXES.test(key);
}

export function unenforcedSetting({ key, line }: Setting): Unenforced {
  const fix =
    key === "network_policy"
      ? 'Only "deny_all" is; use that, or remove it.'
      : "Say it as a policy rule, or remove it.";
  return { line, message: `This "${key}" is not enforced. ${fix}` };
}
