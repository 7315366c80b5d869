import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Remedy, RemedyOutcome } from "../../../../src/protocol/inbox.ts";
import type { Inspection, RunSummary } from "../../../../src/protocol/operator.ts";
import { useAction } from "../../api/use-action.ts";
import { formatCount, plural } from "../../format.ts";
import { runLink } from "../../route.ts";
import { closeDialog } from "../../shell/dialogs.tsx";
import { announce } from "../../shell/notice.tsx";
import { Badge, type Tone } from "../../ui/badge.tsx";
import { Confirm } from "../../ui/dialog.tsx";
import { Text } from "../../ui/text.tsx";
import { EFFECTS } from "./wording.ts";

export type FailedRun = RunSummary & Partial<Pick<Inspection, "resolution">>;

export function mayRetry({
  state,
  effects,
  resolution,
  detached,
  retried_as,
  pruned_at,
}: FailedRun): boolean {
  const isUnchanged = state === "failed" ? effects === "none" : resolution?.outcome === "no_effects";
  return isUnchanged && detached && !retried_as && !pruned_at;
}

export function mayDismiss({ state, outcomes, detached, retried_as, dismissed_at }: FailedRun): boolean {
  if (retried_as || dismissed_at || (state !== "failed" && state !== "completed")) return false;
  return (state === "failed" && detached) || outcomes.includes("approved_then_failed");
}

/** Each run is a few commits of its own. */
const TIMEOUT_MS = 60_000;
const REMEDIES = {
  retry: {
    verb: "Retry",
    done: "Retried",
    sequel: "A new run starts on the same input, under today's agent and policies.",
  },
  dismiss: {
    verb: "Dismiss",
    done: "Dismissed",
    sequel: "A dismissed run leaves the inbox, and stays among the runs with its journal.",
  },
};
const REVIEWED =
  "Its review says that it changed nothing outside. If that is wrong, its call takes effect twice.";
const TONES: Record<RemedyOutcome["outcome"], Tone> = {
  retried: "good",
  dismissed: "good",
  already_retried: "warn",
  already_dismissed: "warn",
  refused: "bad",
  unknown: "doubt",
};

const isDone = ({ outcome }: RemedyOutcome): boolean => outcome === "retried" || outcome === "dismissed";

/** Asks once for all of `runs`. Unless each went as asked, it then stays open and says what became of each. */
export function ConfirmRemedy({ runs, remedy }: { runs: FailedRun[]; remedy: Remedy }): VNode {
  const { verb, done, sequel } = REMEDIES[remedy];
  const action = useAction<RemedyOutcome[]>(TIMEOUT_MS);
  const [outcomes, setOutcomes] = useState<RemedyOutcome[]>();
  const only = runs.length === 1 ? runs[0] : undefined;
  const act = async (): Promise<void> => {
    const reply = await action.send(`inbox/${remedy}`, {
      invocation_ids: runs.map((run) => run.invocation_id),
    });
    if (!reply?.every(isDone)) return setOutcomes(reply);
    const [first] = reply;
    if (only && first) announce(first.detail, first.retried_as ?? first.invocation_id);
    else announce(`${done} ${plural(reply.length, "run")}.`);
    closeDialog();
  };
  if (outcomes) {
    const tally = `${done} ${formatCount(outcomes.filter(isDone).length)} of ${plural(outcomes.length, "run")}`;
    return (
      <Confirm
        key="report"
        title={tally}
        refusal="Close"
        action={action}
        onConfirm={closeDialog}
        onClose={closeDialog}
      >
        <ul class="entries">
          {outcomes
            .toSorted((one, other) => Number(isDone(one)) - Number(isDone(other)))
            .map((outcome) => (
              <Outcome
                outcome={outcome}
                run={runs.find((run) => run.invocation_id === outcome.invocation_id)}
              />
            ))}
        </ul>
      </Confirm>
    );
  }
  return (
    <Confirm
      title={only ? `${verb} this run of ${only.agent}?` : `${verb} ${plural(runs.length, "run")}?`}
      verb={`${verb} the ${only ? "run" : plural(runs.length, "run")}`}
      action={action}
      onConfirm={act}
      onClose={closeDialog}
    >
      <p>{sequel}</p>
      <ul class="entries">
        {runs.map((run) => (
          <li>
            <code>{run.invocation_id.slice(0, 8)}</code>
            <Text>{run.summary ?? run.agent}</Text>
            <p class="hint">{run.state === "reconciled" ? REVIEWED : `${EFFECTS[run.effects]}.`}</p>
          </li>
        ))}
      </ul>
    </Confirm>
  );
}

function Outcome({ outcome, run }: { outcome: RemedyOutcome; run?: FailedRun }): VNode {
  const { invocation_id: key, retried_as, detail } = outcome;
  return (
    <li>
      <Badge tone={TONES[outcome.outcome]}>{outcome.outcome.replace("_", " ")}</Badge>
      <a href={runLink(key)}>
        <code>{key.slice(0, 8)}</code>
      </a>
      <Text>{run?.summary ?? ""}</Text>
      <p class="hint">
        <Text>{detail}</Text> {retried_as && <a href={runLink(retried_as)}>Open its retry</a>}
      </p>
    </li>
  );
}
