import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Inspection, RunSummary } from "../../../../src/protocol/operator.ts";
import { useRole } from "../../api/operator.ts";
import { useAction } from "../../api/use-action.ts";
import { announce } from "../../shell/notice.tsx";
import { Confirm } from "../../ui/dialog.tsx";

const REMEDIES = {
  retry: {
    verb: "Retry",
    sequel: "A new run starts on the same input, under today's agent and policies.",
    done: "Queued a new run.",
  },
  dismiss: {
    verb: "Dismiss",
    sequel: "It leaves the inbox, and stays among the runs with its journal.",
    done: "Dismissed the run.",
  },
};

const UNCHANGED = "This one changed nothing outside.";
const REVIEWED =
  "Its review says that this one changed nothing outside. If that is wrong, its call takes effect twice.";

type Remedy = keyof typeof REMEDIES;

/** Offers only what the server would accept. */
export function FailedRunActions({
  run,
}: {
  run: RunSummary & Partial<Pick<Inspection, "resolution">>;
}): VNode | null {
  const [remedy, setRemedy] = useState<Remedy>();
  if (!useRole("admin")) return null;
  const isFailed = run.state === "failed";
  const isCleared = run.resolution?.outcome === "no_effects";
  if (!(isFailed || isCleared) || !run.detached || run.retried_as) return null;
  return (
    <div class="actions">
      {isFailed && !run.dismissed_at && (
        <button type="button" class="button" onClick={() => setRemedy("dismiss")}>
          Dismiss…
        </button>
      )}
      {(isCleared || run.effects === "none") && !run.pruned_at && (
        <button type="button" class="button" onClick={() => setRemedy("retry")}>
          Retry…
        </button>
      )}
      {remedy && <ConfirmRemedy run={run} remedy={remedy} onClose={() => setRemedy(undefined)} />}
    </div>
  );
}

function ConfirmRemedy({
  run,
  remedy,
  onClose,
}: {
  run: RunSummary;
  remedy: Remedy;
  onClose(): void;
}): VNode {
  const { verb, sequel, done } = REMEDIES[remedy];
  const action = useAction<{ invocation_id: string }>();
  const act = async (): Promise<void> => {
    const reply = await action.send(`invocations/${run.invocation_id}/${remedy}`, {});
    if (!reply) return;
    announce(done, reply.invocation_id);
    onClose();
  };
  return (
    <Confirm
      title={`${verb} this run of ${run.agent}?`}
      verb={`${verb} the run`}
      action={action}
      onConfirm={act}
      onClose={onClose}
    >
      <p>{sequel}</p>
      {remedy === "retry" && <p>{run.state === "failed" ? UNCHANGED : REVIEWED}</p>}
      <p class="hint">
        <code>{run.invocation_id}</code>
      </p>
    </Confirm>
  );
}
