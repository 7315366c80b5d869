import type { ComponentChildren, VNode } from "preact";

export type Tone = "good" | "bad" | "warn" | "doubt" | "busy" | "plain";

const TONES = new Map<string, Tone>([
  ["completed", "good"],
  ["accepted", "good"],
  ["allow", "good"],
  ["approved", "good"],
  ["running", "busy"],
  ["parked", "warn"],
  ["ask", "warn"],
  ["warning", "warn"],
  ["unresolved", "doubt"],
  ["failed", "bad"],
  ["deny", "bad"],
  ["denied", "bad"],
  ["refused", "bad"],
  ["expired", "bad"],
  ["error", "bad"],
]);

export function toneOf(state: string): Tone {
  return TONES.get(state) ?? "plain";
}

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** A state, decision or severity, in the API's own word. */
export function State({ of }: { of: string }): VNode {
  return <Badge tone={toneOf(of)}>{of}</Badge>;
}
