import type { VNode } from "preact";
import type { Remedy } from "../../../../src/protocol/inbox.ts";
import { useRole } from "../../api/operator.ts";
import { openDialog } from "../../shell/dialogs.tsx";
import { ConfirmRemedy, type FailedRun, mayDismiss, mayRetry } from "./remedy.tsx";

/** Offers only what the server would accept. */
export function FailedRunActions({ run }: { run: FailedRun }): VNode | null {
  if (!useRole("admin") || !(mayDismiss(run) || mayRetry(run))) return null;
  const offer = (remedy: Remedy, label: string): VNode => (
    <button
      type="button"
      class="button"
      onClick={() => openDialog(<ConfirmRemedy runs={[run]} remedy={remedy} />)}
    >
      {label}
    </button>
  );
  return (
    <div class="actions">
      {mayDismiss(run) && offer("dismiss", "Dismiss…")}
      {mayRetry(run) && offer("retry", "Retry…")}
    </div>
  );
}
