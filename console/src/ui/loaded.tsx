import type { ComponentChildren, VNode } from "preact";
import type { Live } from "../api/use-live.ts";
import { formatClock } from "../format.ts";
import { Icon, type IconName } from "./icon.tsx";
import { TroubleNote } from "./trouble.tsx";

interface LoadedProps<Value> {
  live: Live<Value>;
  children(value: Value): ComponentChildren;
}

/** Live data in its every state: loading, failed, current, or kept on screen and marked as out of date. */
export function Loaded<Value>({ live, children }: LoadedProps<Value>): VNode {
  const { value, trouble, freshAtMs } = live;
  return (
    <>
      {trouble && (
        <TroubleNote trouble={trouble}>
          {freshAtMs && <p>What follows is from {formatClock(freshAtMs)}. The console keeps trying.</p>}
        </TroubleNote>
      )}
      {value === undefined && !trouble && <p class="loading">Loading…</p>}
      {value !== undefined && <div class={trouble ? "stack stale" : "stack"}>{children(value)}</div>}
    </>
  );
}

export function Empty(props: { icon: IconName; title: string; children: ComponentChildren }): VNode {
  return (
    <div class="card empty">
      <Icon name={props.icon} />
      <h2>{props.title}</h2>
      <p>{props.children}</p>
    </div>
  );
}
