/** Up to this length V8's own search is linear in the text. Past it, it can take the product of both lengths. */
const LONGEST_FOR_THE_ENGINE = 250;

/** Like `text.split(sought, limit)`, in time that is linear in both. `sought` is not empty. */
export function splitText(text: string, sought: string, limit: number): string[] {
  if (sought.length <= LONGEST_FOR_THE_ENGINE) return text.split(sought, limit);
  if (sought.length > text.length) return [text];
  // Knuth, Morris and Pratt: how much of a partial match still stands after a mismatch.
  const kept = new Int32Array(sought.length);
  const units = Uint16Array.from({ length: sought.length }, (_, at) => sought.charCodeAt(at));
  const extend = (length: number, unit: number): number => {
    let matched = length;
    while (matched > 0 && units[matched] !== unit) matched = kept[matched - 1] as number;
    return units[matched] === unit ? matched + 1 : 0;
  };
  for (let at = 1; at < units.length; at++) kept[at] = extend(kept[at - 1] as number, units[at] as number);
  const parts: string[] = [];
  let start = 0;
  for (let at = 0, matched = 0; at < text.length && parts.length < limit; at++) {
    matched = extend(matched, text.charCodeAt(at));
    if (matched < units.length) continue;
    parts.push(text.slice(start, at + 1 - matched));
    start = at + 1;
    matched = 0;
  }
  return parts.length < limit ? [...parts, text.slice(start)] : parts;
}

export function includesText(text: string, sought: string): boolean {
  if (sought.length <= LONGEST_FOR_THE_ENGINE) return text.includes(sought);
  return splitText(text, sought, 1)[0]?.length !== text.length;
}
