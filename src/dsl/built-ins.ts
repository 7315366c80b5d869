/** The fewest and the most arguments. */
export type Arity = readonly [number, number];

export const FUNCTIONS = {
  publish: [2, 2],
  call_tool: [1, Number.POSITIVE_INFINITY],
  reason: [1, 1],
  now: [0, 0],
  log: [1, 2],
  audit_log: [1, 2],
  error: [1, 1],
  Err: [1, 1],
  Error: [1, 1],
  Ok: [1, 1],
  Some: [1, 1],
  len: [1, 1],
  length: [1, 1],
  format: [1, Number.POSITIVE_INFINITY],
  hash: [1, 1],
  hash_sha256: [1, 1],
  parse_json: [1, 1],
  json_encode: [1, 1],
  to_string: [1, 1],
  to_number: [1, 1],
  range: [2, 2],
  min: [2, 2],
  max: [2, 2],
  abs: [1, 1],
  round: [1, 2],
  divide: [3, 3],
} as const satisfies Record<string, Arity>;

export const METHODS = {
  len: [0, 0],
  length: [0, 0],
  is_empty: [0, 0],
  is_some: [0, 0],
  is_none: [0, 0],
  unwrap_or: [1, 1],
  to_string: [0, 0],
  contains: [1, 1],
  slice: [1, 2],
  starts_with: [1, 1],
  ends_with: [1, 1],
  to_lowercase: [0, 0],
  to_uppercase: [0, 0],
  trim: [0, 0],
  split: [1, 1],
  replace: [2, 2],
  join: [1, 1],
  push: [1, 1],
  append: [1, 1],
  pop: [0, 0],
  sum: [0, 0],
  get: [1, 2],
  has: [1, 1],
  keys: [0, 0],
  values: [0, 0],
  remove: [1, 1],
} as const satisfies Record<string, Arity>;

/** The methods that take `x => ...`. Nothing else does, so a function is never a value. */
export const LIST_WALKS = ["map", "filter", "find", "any", "all"];

/** What `catch (Type e)` may name. `Error` stands for all of them. */
export const ERROR_TYPES = ["Error", "ScriptError", "ToolError", "PolicyError"] as const;

export type FunctionName = keyof typeof FUNCTIONS;
export type MethodName = keyof typeof METHODS;

export function isFunctionName(name: string): name is FunctionName {
  return Object.hasOwn(FUNCTIONS, name);
}

export function isMethodName(name: string): name is MethodName {
  return Object.hasOwn(METHODS, name);
}
