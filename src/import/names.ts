import { sha256 } from "../system/hash.ts";

const LONGEST_NAME = 64;
const USABLE = /^[A-Za-z][\w-]{0,63}$/;

/**
 * A name for each of `wanted`, fit for a tool, a file or an argument, and unlike the others whatever the case.
 * One that is usable as it stands is kept. A clash is settled by a hash, since a count would pass a name, and
 * the policies that permit it, to another operation when the source grows.
 */
export function safeNames(wanted: readonly string[], reserved: readonly string[] = []): string[] {
  const plain = wanted.map(plainName);
  const uses = tally([...plain, ...reserved]);
  const exactUses = tally([...wanted.filter((name) => USABLE.test(name)), ...reserved]);
  return wanted.map((original, at) => {
    const name = plain[at] ?? "";
    const isAlone = (name === original ? exactUses : uses).get(name.toLowerCase()) === 1;
    if (isAlone && name.length <= LONGEST_NAME) return name;
    return `${name.slice(0, LONGEST_NAME - 9)}_${sha256(original).slice(0, 8)}`;
  });
}

function plainName(text: string): string {
  if (USABLE.test(text)) return text;
  const words =
    text
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .match(/[A-Za-z\d-]+/g) ?? [];
  const name = words.join("_");
  return /^[A-Za-z]/.test(name) ? name : `x${name}`;
}

function tally(names: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name.toLowerCase(), (counts.get(name.toLowerCase()) ?? 0) + 1);
  return counts;
}
