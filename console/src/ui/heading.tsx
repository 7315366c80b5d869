import type { ComponentChildren, VNode } from "preact";

export function Heading(props: {
  title: ComponentChildren;
  lead: ComponentChildren;
  children?: ComponentChildren;
}): VNode {
  return (
    <div class="heading">
      <div>
        <h1>{props.title}</h1>
        <p class="hint">{props.lead}</p>
      </div>
      {props.children}
    </div>
  );
}
