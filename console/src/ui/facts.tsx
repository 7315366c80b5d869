import type { ComponentChildren, VNode } from "preact";
import { Text } from "./text.tsx";

/** One entry of a `dl.facts`. */
export function Fact({ name, children }: { name: string; children: ComponentChildren }): VNode {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

export function Names({ of }: { of: readonly string[] }): VNode {
  return (
    <span class="names">
      {of.map((name) => (
        <code class="chip">
          <Text>{name}</Text>
        </code>
      ))}
    </span>
  );
}
