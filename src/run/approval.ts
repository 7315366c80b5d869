import type { Verdict } from "../gate/gate.ts";
import type { ApprovalRequested } from "../journal/events.ts";
import type { RunSetup } from "./context.ts";
import { Interruption } from "./ending.ts";

const POLL_MS = 200;

export async function awaitVerdict(
  run: RunSetup,
  request: ApprovalRequested,
  isNew: boolean,
): Promise<Verdict> {
  const { started, log, control, services } = run;
  if (started.detached) {
    // A new request is stored in the same step that parks the run, so no decision can come between the two.
    const status = isNew
      ? { openForMs: Date.parse(request.expires_at) - Date.now() }
      : await services.checkApproval(request.approval_id);
    if ("verdict" in status) return status;
    throw new Interruption({ kind: "suspended", cause: "approval", delayMs: Math.max(0, status.openForMs) });
  }
  await log.commit();
  return control.offTheClock(async () => {
    for (;;) {
      const status = await services.checkApproval(request.approval_id);
      if ("verdict" in status) return status;
      await control.pause(POLL_MS);
    }
  });
}
