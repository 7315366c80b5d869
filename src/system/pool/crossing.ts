// Node copies only plain data between threads. This lets a job take and give the product's own values too.
import { ExactNumber, JsonText } from "../../protocol/json.ts";

/** An export of a module under `src/`, such as `senders/compile#compileHook`. `npm run lint` checks each. */
export type ExportName = `${string}#${string}`;

/** A call of an exported function. `recipes` has the calls that make some of its arguments, by position. */
export interface Task {
  name: ExportName;
  args: unknown[];
  recipes: (Task | undefined)[];
}

const recipes = new WeakMap<object, () => Task>();

/** Lets `value`, which holds functions, be an argument of a job. The job's thread makes its own by calling `maker`. */
export function portable<Value extends object>(
  value: Value,
  maker: ExportName,
  args: () => unknown[],
): Value {
  recipes.set(value, () => taskOf(maker, args()));
  return value;
}

export function taskOf(name: ExportName, args: unknown[]): Task {
  const made = args.map((arg) => recipes.get(arg as object)?.());
  return { name, args: args.map((arg, at) => (made[at] ? undefined : pack(arg))), recipes: made };
}

/** An instance would arrive without its class, so it travels as a Map of the class's name to its text. */
export function pack(value: unknown): unknown {
  if (value instanceof ExactNumber) return new Map([["ExactNumber", value.digits]]);
  if (value instanceof JsonText) return new Map([["JsonText", value.text]]);
  return mapMembers(value, pack);
}

export function unpack(value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length);
  if (value instanceof Map && value.has("ExactNumber")) return new ExactNumber(value.get("ExactNumber"));
  if (value instanceof Map && value.has("JsonText")) return new JsonText(value.get("JsonText"));
  return mapMembers(value, unpack);
}

function mapMembers(value: unknown, convert: (member: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map(convert);
  if (Object.prototype.toString.call(value) !== "[object Object]") return value;
  return Object.fromEntries(Object.entries(value as object).map(([name, member]) => [name, convert(member)]));
}
