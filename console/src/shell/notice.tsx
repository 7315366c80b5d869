import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { Cell, useCell } from "../cell.ts";
import { route, runLink } from "../route.ts";
import { Icon } from "../ui/icon.tsx";
import { Text } from "../ui/text.tsx";

const SHOWN_MS = 15_000;

const notice = new Cell<{ text: string; key?: string } | undefined>(undefined);
route.subscribe(() => notice.set(undefined));

/** Confirms an action, with a link to the run that it touched, if any. */
export function announce(text: string, key?: string): void {
  notice.set({ text, key });
}

export function Notice(): VNode {
  const shown = useCell(notice);
  useEffect(() => {
    const timer = shown && setTimeout(() => notice.set(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <div class="notices" role="status">
      {shown && (
        <div class="notice">
          <Text>{shown.text}</Text>
          {shown.key && route.get().id !== shown.key && <a href={runLink(shown.key)}>Open the run</a>}
          <button type="button" class="icon-button" aria-label="Close" onClick={() => notice.set(undefined)}>
            <Icon name="cross" />
          </button>
        </div>
      )}
    </div>
  );
}
