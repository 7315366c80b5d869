/** Controls, bidirectional and zero-width marks, fillers, unassigned code points, and every space but U+0020. */
const UNSEEN = String.raw`(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]`;
const TWIN = String.raw`[\p{Script=Cyrillic}\p{Script=Greek}]`;

const PATTERNS = {
  /** For a call that someone must judge. It also marks a Cyrillic or Greek letter inside a Latin word. */
  exact: new RegExp(String.raw`(${UNSEEN}|(?<=[A-Za-z])(?<!\\[nrt])${TWIN}|${TWIN}(?=[A-Za-z]))`, "u"),
  /** For reading: line ends and tabs lay the text out, and an emoji keeps its selector. */
  prose: new RegExp(String.raw`((?![\n\t]|\r\n|(?<=\p{Emoji})\ufe0f)${UNSEEN})`, "u"),
};

export type Strictness = keyof typeof PATTERNS;

/** Plain text at even places, and one hidden character at each odd place. */
export function splitAtHidden(text: string, strictness: Strictness): string[] {
  return text.split(PATTERNS[strictness]);
}
