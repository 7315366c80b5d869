import type { Placeholder, Template } from "./template.ts";
import { parseTemplate } from "./template.ts";

const WORD_PART = /(\s+)|'([^']*)'|"((?:[^"\\]|\\.)*)"|\\\r?\n|\\(.)|([^\s'"\\]+)/sy;

/** Splits a command as a POSIX shell would, and expands nothing. Undefined where a quote is left open. */
export function splitWords(text: string): string[] | undefined {
  const words: string[] = [];
  let word: string | undefined;
  for (let at = 0; at < text.length; at = WORD_PART.lastIndex) {
    WORD_PART.lastIndex = at;
    const match = WORD_PART.exec(text);
    if (!match) return undefined;
    const [, space, single, double, escaped, plain] = match;
    const part = single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? escaped ?? plain;
    if (part !== undefined) word = (word ?? "") + part;
    else if (space && word !== undefined) {
      words.push(word);
      word = undefined;
    }
  }
  return word === undefined ? words : [...words, word];
}

/** Parses one argv entry, in which `{{` and `}}` stand for literal braces. */
export function parseWord(
  word: string,
  lookUp: (name: string) => string | Placeholder | undefined,
): Template {
  const pieces: Template = [];
  // In {"a":{"b":1}} the last two braces close two single ones, and are no escape.
  let open = 0;
  const tokens = /\{\{|\{[\w:./-]+\}|[{}]|[^{}]+/y;
  for (let token = tokens.exec(word)?.[0]; token !== undefined; token = tokens.exec(word)?.[0]) {
    if (token === "{") open++;
    else if (token === "}" && open > 0) open--;
    else if (token === "}" && word[tokens.lastIndex] === "}") tokens.lastIndex++;
    pieces.push(...(token === "{{" ? ["{"] : parseTemplate(token, lookUp)));
  }
  return pieces;
}

interface Comparison {
  subject: Template;
  equal: boolean;
  value: string;
}

/** It holds where every comparison of any one list does. */
export type Condition = Comparison[][];

const COMPARISON = /\s*([A-Za-z_][\w-]*)\s*(==|!=)\s*(?:'([^']*)'|"([^"]*)"|([\w.-]+))\s*(?:(and|or)\s|$)/y;

/** Parses a `when`, such as `depth != '' and mode == 'deep'`. */
export function parseCondition(text: string, subjectOf: (name: string) => Template): Condition | undefined {
  const condition: Condition = [[]];
  COMPARISON.lastIndex = 0;
  for (let match = COMPARISON.exec(text); match; match = COMPARISON.exec(text)) {
    const [, name = "", operator, single, double, bare = "", joiner] = match;
    condition
      .at(-1)
      ?.push({ subject: subjectOf(name), equal: operator === "==", value: single ?? double ?? bare });
    if (!joiner) return condition;
    if (joiner === "or") condition.push([]);
  }
  return undefined;
}
