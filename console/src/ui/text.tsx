import type { VNode } from "preact";
import { codePointOf, type Strictness, splitAtHidden } from "./hidden-characters.ts";
import { leadingText } from "./json-tokens.ts";

const INLINE_LIMIT = 4096;

/** Text with each hidden character replaced by its code point, in a box that no text can imitate. */
export function Revealed({ text, strictness }: { text: string; strictness: Strictness }): VNode {
  return (
    <>
      {splitAtHidden(text, strictness).map((part, at) =>
        at % 2 === 0 ? part : <mark class="hidden-character">{codePointOf(part)}</mark>,
      )}
    </>
  );
}

/** A name or a sentence from outside. Its direction cannot leak into the text around it. */
export function Text({ children }: { children: string }): VNode {
  return (
    <bdi>
      <Revealed text={leadingText(children, INLINE_LIMIT)} strictness="prose" />
      {children.length > INLINE_LIMIT && "…"}
    </bdi>
  );
}
