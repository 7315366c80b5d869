import { randomUUID } from "node:crypto";
import { portable } from "../system/pool/crossing.ts";
import { createRedactor, type Redactor, redactorOf } from "./redactor.ts";
import { TokenIndex } from "./token-index.ts";

/** The characters in one generation of minted tokens: some 10,000 tokens of 40 characters, or 200 of 1,000. */
const GENERATION_SIZE = 4_000_000;

export interface GrowingRedactor extends Redactor {
  /** These are never forgotten: one that has been replaced may still be valid, and still be echoed. */
  learn(secrets: Iterable<string>): void;
  /**
   * Minted tokens keep coming, so they cannot all be kept. This one is known until the function returned is
   * called, and then until a whole generation of other tokens has been used.
   */
  holdToken(token: string): () => void;
}

export function createGrowingRedactor(initial: Iterable<string>): GrowingRedactor {
  const known = new Set(initial);
  let lasting = createRedactor(known);
  const held = new Set<{ token: string }>();
  let [young, old] = [new TokenIndex(), new TokenIndex()];
  let fullAt = GENERATION_SIZE;
  const minted = redactorOf((text) => young.find(text).concat(old.find(text)));
  const redactor: GrowingRedactor = {
    text: (text) => lasting.text(young.size > 0 ? minted.text(text) : text),
    json: (value) => lasting.json(young.size > 0 ? minted.json(value) : value),
    learn(secrets) {
      const { size } = known;
      for (const secret of secrets) known.add(secret);
      if (known.size > size) lasting = createRedactor(known);
    },
    holdToken(token) {
      if (young.size >= fullAt) {
        [young, old] = [new TokenIndex(), young];
        for (const hold of held) young.add(hold.token);
        fullAt = young.size + GENERATION_SIZE;
      }
      young.add(token);
      const hold = { token };
      held.add(hold);
      return () => void held.delete(hold);
    },
  };
  const id = randomUUID();
  const knowledge = (): unknown[] => [id, [...known], [...old.tokens, ...young.tokens]];
  portable(redactor.text, "secrets/growing-redactor#copyOfRedactText", knowledge);
  return portable(redactor, "secrets/growing-redactor#copyOfRedactor", knowledge);
}

/** A job's thread keeps its last copy, so that it has only to learn what is new. */
let lastCopy: { id: string; redactor: GrowingRedactor } | undefined;

export function copyOfRedactor(id: string, secrets: string[], tokens: string[]): Redactor {
  if (lastCopy?.id !== id) lastCopy = { id, redactor: createGrowingRedactor([]) };
  const { redactor } = lastCopy;
  redactor.learn(secrets);
  // All are held at once, so that none is forgotten while the others are learnt.
  for (const release of tokens.map((token) => redactor.holdToken(token))) release();
  return redactor;
}

export function copyOfRedactText(...knowledge: Parameters<typeof copyOfRedactor>): Redactor["text"] {
  return copyOfRedactor(...knowledge).text;
}
