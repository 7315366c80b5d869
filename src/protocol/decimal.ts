import type { ExactNumber } from "./json.ts";

/** `sign × digits × 10^exponent`, where `digits` has no zero at either end and is empty for zero. */
interface Decimal {
  sign: -1 | 0 | 1;
  digits: string;
  exponent: bigint;
}

export function toDecimal(value: number | ExactNumber): Decimal {
  const [mantissa = "", exponent = "0"] = String(value).toLowerCase().split("e");
  const [whole = "", fraction = ""] = mantissa.replace("-", "").split(".");
  const all = (whole + fraction).replace(/^0+/, "");
  let end = all.length;
  while (all[end - 1] === "0") end--;
  if (end === 0) return { sign: 0, digits: "", exponent: 0n };
  return {
    sign: mantissa.startsWith("-") ? -1 : 1,
    digits: all.slice(0, end),
    exponent: BigInt(exponent) + BigInt(all.length - end - fraction.length),
  };
}

/** Negative, zero or positive. Exact at any size, and `1e999999999` is never written out. */
export function compareNumbers(left: number | ExactNumber, right: number | ExactNumber): number {
  if (typeof left === "number" && typeof right === "number") return left < right ? -1 : Number(left > right);
  const [a, b] = [toDecimal(left), toDecimal(right)];
  if (a.sign !== b.sign) return a.sign - b.sign;
  const gap = a.exponent + BigInt(a.digits.length) - b.exponent - BigInt(b.digits.length);
  if (gap !== 0n) return gap > 0n ? a.sign : -a.sign;
  return a.digits === b.digits ? 0 : a.digits > b.digits ? a.sign : -a.sign;
}

/** The value as an integer, however it was spelt (`900.0`, `9e2`), unless it has a fraction or is longer. */
export function wholeNumberOf(value: number | ExactNumber, maxDigits: number): bigint | undefined {
  const { sign, digits, exponent } = toDecimal(value);
  if (exponent < 0n || exponent + BigInt(digits.length) > maxDigits) return undefined;
  return BigInt(sign) * BigInt(digits) * 10n ** exponent;
}
