import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Remedy } from "../../../../src/protocol/inbox.ts";
import type { RunSummary } from "../../../../src/protocol/operator.ts";
import { useRole } from "../../api/operator.ts";
import { runLink } from "../../route.ts";
import { openDialog } from "../../shell/dialogs.tsx";
import { State } from "../../ui/badge.tsx";
import { Text } from "../../ui/text.tsx";
import { FailedRunActions } from "./failed-run.tsx";
import { ReconcileLink } from "./reconcile-link.tsx";
import { ConfirmRemedy, mayDismiss, mayRetry } from "./remedy.tsx";
import { RunLine } from "./run-line.tsx";
import { REASONS } from "./wording.ts";

/** A selection is of runs, never of places, so a row that arrives later is not in it. */
export function RunList({ runs }: { runs: RunSummary[] }): VNode {
  const [picked, setPicked] = useState<string[]>([]);
  const isSelectable = useRole("admin") && runs.length > 1 && runs.some(mayDismiss);
  const toggle = (key: string): void =>
    setPicked(picked.includes(key) ? picked.filter((each) => each !== key) : [...picked, key]);
  return (
    <ul class="card work-list">
      {isSelectable && <Selection runs={runs} picked={picked} onPick={setPicked} />}
      {runs.map((run) => {
        const key = run.invocation_id;
        return (
          <li key={key}>
            {isSelectable && (
              <label class="pick">
                <input
                  type="checkbox"
                  aria-label={`Select run ${key.slice(0, 8)}`}
                  checked={picked.includes(key)}
                  onChange={() => toggle(key)}
                />
              </label>
            )}
            <RunRow run={run} />
            {run.state === "unresolved" ? (
              <div class="actions">
                <ReconcileLink id={key} />
              </div>
            ) : (
              <FailedRunActions run={run} />
            )}
          </li>
        );
      })}
    </ul>
  );
}

function Selection(props: { runs: RunSummary[]; picked: string[]; onPick(keys: string[]): void }): VNode {
  const { runs, picked, onPick } = props;
  const chosen = runs.filter(({ invocation_id }) => picked.includes(invocation_id));
  const isAll = chosen.length === runs.length;
  const retriable = chosen.filter(mayRetry);
  const offer = (remedy: Remedy, some: RunSummary[], verb: string): VNode | false =>
    some.length > 0 && (
      <button
        type="button"
        class="button"
        onClick={() => openDialog(<ConfirmRemedy runs={some} remedy={remedy} />)}
      >
        {verb} {some.length}…
      </button>
    );
  return (
    <li class="selection">
      <label class="pick">
        <input
          type="checkbox"
          checked={isAll}
          indeterminate={chosen.length > 0 && !isAll}
          onChange={() => onPick(isAll ? [] : runs.map(({ invocation_id }) => invocation_id))}
        />
        Select these {runs.length}
      </label>
      <div class="actions">
        {offer("dismiss", chosen, "Dismiss")}
        {offer("retry", retriable, "Retry")}
      </div>
    </li>
  );
}

function RunRow({ run }: { run: RunSummary }): VNode {
  return (
    <div class="work-row">
      <a class="name" href={runLink(run.invocation_id)} data-item>
        <Text>{run.summary ?? run.agent}</Text>
      </a>
      <p class="line">
        {run.state !== "completed" && <State of={run.state} />}
        <Text>{run.agent}</Text>
        {run.reason ? <code>{run.reason}</code> : <span class="quiet">finished its run all the same</span>}
        {REASONS.get(run.reason)}
      </p>
      <RunLine run={run} />
    </div>
  );
}
