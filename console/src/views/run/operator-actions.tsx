import type { VNode } from "preact";
import type { Action } from "../../../../src/protocol/operator-records.ts";
import { Badge } from "../../ui/badge.tsx";
import { Text } from "../../ui/text.tsx";
import { Time } from "../../ui/time.tsx";

/** What people did to a run, or tried to. */
export function OperatorActions({ actions }: { actions: Action[] }): VNode {
  return (
    <section aria-label="Operator actions">
      <h3>Operator actions</h3>
      <ul class="entries">
        {actions.map(({ id, record, outcome }) =>
          record ? (
            <li key={id}>
              <Text>{`${record.action} by ${record.by}`}</Text>
              <Badge tone={outcome === "done" ? "good" : "warn"}>{outcome ?? "outcome unknown"}</Badge>
              <p class="hint">
                <Time at={record.at} />
              </p>
            </li>
          ) : (
            <li key={id}>
              <Badge tone="bad">This record does not verify</Badge>
            </li>
          ),
        )}
      </ul>
    </section>
  );
}
