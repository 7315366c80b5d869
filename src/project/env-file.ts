import type { SourceText } from "../protocol/diagnostic.ts";
import type { Findings } from "./findings.ts";

const ASSIGNMENT = /(?:export[^\S\n]+)?([\w.-]+)[^\S\n]*=[^\S\n]*/y;
const QUOTED = /("[^"]*"|'[^']*'|`[^`]*`)[^\S\n]*(?:#[^\n]*)?(?=\n|$)/y;
const REST_OF_LINE = /[^\n]*/y;
/** A comment, or a name alone, by which Docker and shells pass a variable on. */
const SETS_NOTHING = /^(?:#|(?:export +)?\w+\s*$)/;
const SPACE = /\s*/y;

/**
 * Reads `.env` by the rules of `util.parseEnv` in Node 24. In Node 20 that function silently loses the variable
 * after a line of spaces or a line with no `=`, and keeps tabs in names and values.
 */
export function readEnvFile({ file, text }: SourceText, findings: Findings): Map<string, string> {
  const variables = new Map<string, string>();
  let at = 0;
  let line = 1;
  function take(pattern: RegExp): string[] {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (!match) return [];
    at = pattern.lastIndex;
    line += match[0].split("\n").length - 1;
    return match;
  }
  for (take(SPACE); at < text.length; take(SPACE)) {
    const [, name] = take(ASSIGNMENT);
    const [, quoted] = name ? take(QUOTED) : [];
    const [rest = ""] = take(REST_OF_LINE);
    if (name) {
      variables.set(name, quoted ? unquote(quoted) : rest.replace(/#.*/s, "").trim());
      const doubt = doubtAbout(rest);
      if (doubt) findings.warn({ file, line }, "invalid_value", `The value of ${name} ${doubt}`);
    } else if (!SETS_NOTHING.test(rest)) {
      findings.error(
        { file, line },
        "syntax_error",
        "Expected NAME=value. Correct the line, or start it with #.",
      );
    }
  }
  return variables;
}

function unquote(quoted: string): string {
  const value = quoted.slice(1, -1);
  return quoted.startsWith('"') ? value.replaceAll("\\n", "\n") : value;
}

/** Where a value without quotes is read otherwise than its author probably meant. */
function doubtAbout(unquoted: string): string | undefined {
  if (/^["'`‘“]/.test(unquoted)) {
    return "keeps its quotes, since they are no matching straight pair around all of it. Correct them.";
  }
  return /^[^#]*[^\s#]#/.test(unquoted) ? 'ends at its "#". Put it in quotes to keep the rest.' : undefined;
}
