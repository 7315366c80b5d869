import type { VNode } from "preact";
import { requestIdIn } from "../../../src/protocol/ids.ts";
import type { RequestFate } from "../../../src/protocol/operator-records.ts";
import { useLive } from "../api/use-live.ts";
import { Text } from "../ui/text.tsx";
import { Time } from "../ui/time.tsx";

/** Where a search is for a request that started no run, says what became of it. */
export function RequestNote({ search }: { search: string | null | undefined }): VNode | null {
  const id = requestIdIn(search ?? "");
  return id ? <Fate id={id} /> : null;
}

function Fate({ id }: { id: string }): VNode | null {
  const fate = useLive<RequestFate>(`requests/${id}`).value;
  if (!fate || fate.outcome === "started") return null;
  return (
    <div class={fate.refusal ? "note bad" : "note warn"} role="status">
      <strong>
        {fate.refusal ? (
          <>
            Refused <Time at={fate.refusal.at} />
          </>
        ) : (
          "Another request's run"
        )}
      </strong>
      <p>
        <Text>{fate.detail}</Text>
      </p>
    </div>
  );
}
