import type { ArithmeticOperator } from "../../dsl/syntax.ts";
import { toDecimal } from "../../protocol/decimal.ts";
import { numberFromDigits } from "../../protocol/json.ts";
import { fail } from "./faults.ts";
import type { Meter } from "./meter.ts";
import type { Numeric } from "./values.ts";

/** A number is held as a whole count of 10^-50ths, and stays under 10^50. */
const PLACES = 50;
const ONE = 10n ** BigInt(PLACES);
const CEILING = ONE * ONE;
const STEPS_PER_OPERAND = 4;
const OUT_OF_RANGE = `arithmetic keeps at most ${PLACES} digits on each side of the point`;
const ON_SMALL_INTEGERS: Record<Exclude<ArithmeticOperator, "/">, (a: number, b: number) => number> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "%": (a, b) => a % b,
};

/** Decimal and exact: 0.1 + 0.2 is 0.3, and what cannot be exact is refused. */
export function calculate(
  operator: ArithmeticOperator,
  left: Numeric,
  right: Numeric,
  meter: Meter,
): Numeric {
  if (isSmall(left) && isSmall(right) && operator !== "/") {
    const result = ON_SMALL_INTEGERS[operator](left, right);
    // Adding zero turns -0 into 0.
    if (isSmall(result)) return result + 0;
  }
  const [a, b] = [toUnits(left, meter), toUnits(right, meter)];
  if (operator === "+") return fromUnits(a + b);
  if (operator === "-") return fromUnits(a - b);
  if (operator === "*") return (a * b) % ONE === 0n ? fromUnits((a * b) / ONE) : fail(OUT_OF_RANGE);
  if (b === 0n) return fail("division by zero");
  if (operator === "%") return fromUnits(a % b);
  if ((a * ONE) % b === 0n) return fromUnits((a * ONE) / b);
  return fail("this division has no exact result; divide(a, b, places) rounds one");
}

/** Halves round away from zero. */
export function divideRounded(left: Numeric, right: Numeric, places: number, meter: Meter): Numeric {
  if (places < 0 || places > PLACES) fail(`the number of places must be from 0 to ${PLACES}`);
  const [a, b] = [toUnits(left, meter), toUnits(right, meter)];
  if (b === 0n) fail("division by zero");
  const halves = (a * 10n ** BigInt(places) * 2n) / b;
  return fromUnits(((halves + (halves < 0n ? -1n : 1n)) / 2n) * 10n ** BigInt(PLACES - places));
}

function isSmall(value: Numeric): value is number {
  return Number.isSafeInteger(value);
}

function toUnits(value: Numeric, meter: Meter): bigint {
  meter.step(STEPS_PER_OPERAND + (String(value).length >> 4));
  const { sign, digits, exponent } = toDecimal(value);
  if (exponent < -PLACES || exponent + BigInt(digits.length) > PLACES) fail(OUT_OF_RANGE);
  return BigInt(sign) * BigInt(digits) * 10n ** (exponent + BigInt(PLACES));
}

function fromUnits(units: bigint): Numeric {
  const size = units < 0n ? -units : units;
  if (size >= CEILING) fail(OUT_OF_RANGE);
  const fraction = String(size % ONE)
    .padStart(PLACES, "0")
    .replace(/0+$/, "");
  return numberFromDigits(`${units < 0n ? "-" : ""}${size / ONE}${fraction && "."}${fraction}`);
}
