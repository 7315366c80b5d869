import { type Json, memberOf } from "../protocol/json.ts";
import type { HookRequest } from "./hook.ts";

/** A header's value. An empty one counts as absent. */
export function headerOf(request: HookRequest, name: string): string | undefined {
  const key = name.toLowerCase();
  const value = Object.hasOwn(request.headers, key) ? request.headers[key] : undefined;
  return (Array.isArray(value) ? value.join(", ") : value) || undefined;
}

/** The bytes that were sent for a header's value, which Node reads as Latin-1. */
export function headerBytes(value: string): Buffer {
  return Buffer.from(value, "latin1");
}

export function mediaTypeOf(request: HookRequest): string {
  const [type = ""] = (headerOf(request, "content-type") ?? "").split(";", 1);
  return type.trim().toLowerCase();
}

export function isForm(request: HookRequest): boolean {
  return mediaTypeOf(request) === "application/x-www-form-urlencoded";
}

/** The non-empty string under a chain of member names, if there is one. */
export function textAt(payload: Json | undefined, ...names: string[]): string | undefined {
  const value = names.reduce(memberOf, payload);
  return typeof value === "string" && value !== "" ? value : undefined;
}
