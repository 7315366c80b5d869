import { createRedactor, type Redactor } from "./redactor.ts";

/** Never forgets a secret: one that has been replaced may still be valid, and still be echoed. */
export interface GrowingRedactor extends Redactor {
  learn(secrets: Iterable<string>): void;
}

export function createGrowingRedactor(initial: Iterable<string>): GrowingRedactor {
  const known = new Set(initial);
  let redactor = createRedactor(known);
  return {
    text: (text) => redactor.text(text),
    json: (value) => redactor.json(value),
    learn(secrets) {
      const { size } = known;
      for (const secret of secrets) known.add(secret);
      if (known.size > size) redactor = createRedactor(known);
    },
  };
}
