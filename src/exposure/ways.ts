// Reasoning about policies whose inputs are not all known. Every shortcut here errs towards "it can happen".

/** A comparison that only a real call can settle. Tests with one `id` have one result in any call. */
export interface Test {
  id: string;
  /** The policy that it was written in. */
  rule: string;
  /** The arguments that it reads, of those that the model chooses. */
  arguments: readonly string[];
  /** It asks only whether a value was given. */
  isPresence?: boolean;
  /** Where it compares a value with a constant: that value's id, and the constant's place among the others. */
  subject?: string;
  equals?: string | number;
  above?: number;
}

export interface Assumption {
  test: Test;
  holds: boolean;
}

/** One way for something to happen: the assumptions that must all be true, by their tests' ids. */
export type Way = ReadonlyMap<string, Assumption>;
/** Something happens only in one of these ways. With none, it cannot. */
export type Ways = readonly Way[];

/** When a condition is true, and when it is false. In any other case it cannot be evaluated. */
export interface Outcome {
  holds: Ways;
  fails: Ways;
}

/** When one language's policies let a call through, and when each of its rules does. */
export interface Forecast {
  allows: Ways;
  rules: { name: string; grants: boolean; passes: Ways }[];
}

export const ALWAYS: Ways = [new Map()];
export const NEVER: Ways = [];

const MAX_WAYS = 32;
const MAX_STEPS = 500;

export function settled(result: boolean | undefined): Outcome {
  return { holds: result === true ? ALWAYS : NEVER, fails: result === false ? ALWAYS : NEVER };
}

export function dependingOn(test: Test): Outcome {
  const when = (holds: boolean): Ways => [new Map([[test.id, { test, holds }]])];
  return { holds: when(true), fails: when(false) };
}

export function not({ holds, fails }: Outcome): Outcome {
  return { holds: fails, fails: holds };
}

/** Both policy languages evaluate from left to right, and stop once the result is known. */
export function choose(test: Outcome, ifTrue: Outcome, ifFalse: Outcome): Outcome {
  const giving = (result: keyof Outcome): Ways =>
    anyOf([allOf([test.holds, ifTrue[result]]), allOf([test.fails, ifFalse[result]])]);
  return { holds: giving("holds"), fails: giving("fails") };
}

export function and(left: Outcome, right: Outcome): Outcome {
  return choose(left, right, settled(false));
}

export function or(left: Outcome, right: Outcome): Outcome {
  return choose(left, settled(true), right);
}

/** Too many ways become one, which assumes only what they all do. */
export function anyOf(alternatives: readonly Ways[]): Ways {
  const ways = alternatives.flat();
  if (ways.some((way) => way.size === 0)) return ALWAYS;
  if (ways.length <= MAX_WAYS) return ways;
  const shared = [...(ways[0] as Way)].filter(([id, { holds }]) =>
    ways.every((way) => way.get(id)?.holds === holds),
  );
  return [new Map(shared)];
}

export function allOf(requirements: readonly Ways[]): Ways {
  return requirements.reduce((sofar, next) => {
    if (sofar === ALWAYS || next === ALWAYS) return sofar === ALWAYS ? next : sofar;
    const joined = sofar.map((left) =>
      next.filter((right) => areCompatible(left, right)).map((right) => new Map([...left, ...right])),
    );
    return anyOf(joined);
  }, ALWAYS);
}

/** Whether one of `ways` applies in every case that `given` allows. Where that takes too long to tell, it says yes. */
export function covers(ways: Ways, given: Way): boolean {
  let steps = 0;
  const coversCase = (assumed: Way): boolean => {
    const open = ways.filter((way) => areCompatible(way, assumed));
    const missing = open.map((way) => [...way.values()].find(({ test }) => !assumed.has(test.id)));
    if (missing.includes(undefined) || ++steps > MAX_STEPS) return true;
    if (!missing[0]) return false;
    const { holds, fails } = dependingOn(missing[0].test);
    return allOf([[assumed], [...fails, ...holds]]).every(coversCase);
  };
  return coversCase(given);
}

function areCompatible(left: Way, right: Way): boolean {
  for (const one of left.values())
    for (const other of right.values()) if (contradicts(one, other) || contradicts(other, one)) return false;
  return true;
}

function contradicts(one: Assumption, other: Assumption): boolean {
  if (one.test.id === other.test.id) return one.holds !== other.holds;
  if (!one.holds || one.test.subject === undefined || one.test.subject !== other.test.subject) return false;
  const { equals, above } = one.test;
  if (other.test.above === undefined) return equals !== undefined && other.holds;
  if (typeof equals === "number") return equals > other.test.above !== other.holds;
  return above !== undefined && !other.holds && above >= other.test.above;
}
