export type { Effects, FieldError } from "../problems/problem.ts";
export { ExactNumber, type Json, type JsonObject } from "../protocol/json.ts";
export type { Completed } from "../protocol/results.ts";
export { type CallOptions, type Client, createClient } from "./client.ts";
export type { EventOptions, RunEvent } from "./events.ts";
export type { Outcome, Problem } from "./outcome.ts";
export type { ClientOptions } from "./settings.ts";
export type { Submission } from "./task.ts";
export type { AgentTool, ToolOptions, ToolResult } from "./tool.ts";
