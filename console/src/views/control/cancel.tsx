import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { RunDetail } from "../../../../src/protocol/operator.ts";
import type { Cancelling } from "../../../../src/protocol/results.ts";
import { isSettled } from "../../../../src/protocol/states.ts";
import { useRole } from "../../api/operator.ts";
import { useAction } from "../../api/use-action.ts";
import { Confirm } from "../../ui/dialog.tsx";
import { EFFECTS } from "../inbox/wording.ts";

interface CancelProps {
  run: RunDetail;
  onCancelled(): void;
}

/** The dialog outlasts the button, so that a run which ends meanwhile does not pass for cancelled. */
export function CancelButton({ run, onCancelled }: CancelProps): VNode {
  const [isAsking, setAsking] = useState(false);
  const isAdmin = useRole("admin");
  return (
    <>
      {isAdmin && !isSettled(run.state) && (
        <button type="button" class="button" onClick={() => setAsking(true)}>
          Cancel…
        </button>
      )}
      {isAsking && <ConfirmCancel run={run} onCancelled={onCancelled} onClose={() => setAsking(false)} />}
    </>
  );
}

function ConfirmCancel({ run, onCancelled, onClose }: CancelProps & { onClose(): void }): VNode {
  const action = useAction<Cancelling>();
  const cancel = async (): Promise<void> => {
    if (await action.send(`invocations/${run.invocation_id}/cancel`, {})) onCancelled();
  };
  return (
    <Confirm
      title={`Cancel this run of ${run.agent}?`}
      verb="Cancel the run"
      refusal="Go back"
      tone="danger"
      action={action}
      onConfirm={cancel}
      onClose={onClose}
    >
      <p>
        A write under way finishes first, and nothing that the run has done is undone. It makes no further
        call, and any approval that it waits for is withdrawn.
      </p>
      <p class="hint">
        <code>{run.invocation_id}</code>
      </p>
    </Confirm>
  );
}

/** A stored cancel is not yet an ending. Once the run has failed or stopped, its standing tells the rest. */
export function CancelProgress({ run }: { run: RunDetail }): VNode | null {
  if (run.state === "completed") {
    return (
      <div class="note warn" role="alert">
        <strong>It completed before the cancel reached it</strong>
        <p>{EFFECTS[run.effects]}.</p>
      </div>
    );
  }
  if (isSettled(run.state)) return null;
  return (
    <div class="note warn" role="alert">
      <strong>Cancelling</strong>
      <p>A write under way finishes first. This page then shows how the run ended, and what it changed.</p>
    </div>
  );
}
