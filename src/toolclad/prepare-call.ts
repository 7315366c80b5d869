import type { FieldError } from "../problems/problem.ts";
import type { Json } from "../protocol/json.ts";
import type { PreparedCall, Tool } from "./tool.ts";

export type Preparation = { ok: true; call: PreparedCall } | { ok: false; errors: FieldError[] };

export function prepareCall(_tool: Tool, _input: Json): Preparation {
  throw new Error("prepareCall is not built yet.");
}
