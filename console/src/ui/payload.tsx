import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type Json, stringifyJson } from "../../../src/protocol/json.ts";
import { leadingText, leadingTokens, type Token } from "./json-tokens.ts";
import { Revealed } from "./text.tsx";

const ONE_LINE = 90;
const MORE = 20_000;

interface PayloadProps {
  value: Json;
  /** For a call that someone must judge: strings keep their quotes, and letters their stored order. */
  exact?: boolean;
  /** How many characters show before the reader asks for more. */
  firstLimit?: number;
}

/** Any value from a caller, model or tool. A large one is shown a piece at a time. */
export function Payload({ value, exact = false, firstLimit = 1200 }: PayloadProps): VNode {
  const [limit, setLimit] = useState(firstLimit);
  const isProse = typeof value === "string" && !exact;
  const { content, isCut } = useMemo(
    () => (isProse ? showProse(value, limit) : showJson(value, limit, exact)),
    [value, limit, exact],
  );
  return (
    <div class="payload">
      <pre class={isProse ? "prose" : exact ? "exact" : undefined}>{content}</pre>
      {isCut && (
        <div class="payload-rest">
          <strong>Only the start is shown.</strong>
          <button type="button" class="link" onClick={() => setLimit(limit + MORE)}>
            Show more
          </button>
          <button type="button" class="link" onClick={() => download(value)}>
            Download all
          </button>
        </div>
      )}
    </div>
  );
}

interface Shown {
  content: VNode | VNode[];
  isCut: boolean;
}

function showProse(text: string, limit: number): Shown {
  return {
    content: <Revealed text={leadingText(text, limit)} strictness="prose" />,
    isCut: text.length > limit,
  };
}

function showJson(value: Json, limit: number, exact: boolean): Shown {
  const { tokens, isCut } = leadingTokens(value, limit);
  const flat = tokens.length < ONE_LINE ? tokens.map(flatten) : tokens;
  const isOneLine = !exact && flat.reduce((sum, { text }) => sum + text.length, 0) < ONE_LINE;
  const content = (isOneLine ? flat : tokens).map(({ kind, text }) => (
    <span class={`json-${kind}`}>
      {kind === "mark" ? text : <Revealed text={text} strictness={exact ? "exact" : "prose"} />}
    </span>
  ));
  return { content, isCut };
}

function flatten(token: Token): Token {
  return token.kind === "mark" ? { ...token, text: token.text.replace(/\n */, " ") } : token;
}

function download(value: Json): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([stringifyJson(value)], { type: "application/json" }));
  link.download = "payload.json";
  link.click();
  URL.revokeObjectURL(link.href);
}

/** A payload that few readers need. It costs nothing until it is opened. */
export function Folded({ label, value }: { label: string; value: Json }): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{label}</summary>
      {isOpen && <Payload value={value} />}
    </details>
  );
}
