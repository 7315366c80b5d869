import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { RunDetail } from "../../../../src/protocol/operator.ts";
import type { Resolution } from "../../../../src/protocol/results.ts";
import { useAction } from "../../api/use-action.ts";
import { navigate, route, runLink } from "../../route.ts";
import { announce } from "../../shell/notice.tsx";
import { TroubleNote } from "../../ui/trouble.tsx";
import type { Evidence } from "./evidence.ts";
import { EvidenceRows } from "./evidence-rows.tsx";
import { OUTCOMES } from "./wording.ts";

/** A review that is being written. */
export interface Draft {
  outcome?: string;
  rationale: string;
  evidence: Evidence[];
  /** The journal whose effects were said to have stopped. Should that change under the form, the box clears. */
  attested?: string;
}

interface ReviewFormProps {
  run: RunDetail;
  draft?: Draft;
  onDraft(draft: Draft | undefined): void;
}

export function ReviewForm({
  run,
  draft = { rationale: "", evidence: [] },
  onDraft,
}: ReviewFormProps): VNode {
  const action = useAction<Resolution>();
  // A file's hash arrives later, and must not undo what was typed meanwhile.
  const latest = useRef(draft);
  latest.current = draft;
  const edit = (change: Partial<Draft>): void => {
    latest.current = { ...latest.current, ...change };
    onDraft(latest.current);
  };
  const submit = async (): Promise<void> => {
    const { attested, outcome, rationale, evidence } = latest.current;
    const review = {
      snapshot_hash: attested,
      outcome,
      rationale,
      evidence: evidence.map(({ reference, sha256 }) => ({ reference: reference.trim(), sha256 })),
      effects_stopped: true,
    };
    const from = route.get();
    if (!(await action.send(`invocations/${run.invocation_id}/reconcile`, review))) return;
    onDraft(undefined);
    if (route.get() === from) navigate(runLink(run.invocation_id));
    else announce("Recorded your review.", run.invocation_id);
  };
  return (
    <form
      class="card padded stack"
      aria-label="Review"
      // A review is final, so Enter in one of its fields must not send it.
      onKeyDown={(event) => event.key === "Enter" && isField(event.target) && event.preventDefault()}
      onSubmit={(event) => {
        event.preventDefault();
        void submit();
      }}
    >
      <fieldset>
        <legend>What happened?</legend>
        {Object.entries(OUTCOMES).map(([outcome, { label, meaning }]) => (
          <label class="choice">
            <input
              type="radio"
              name="outcome"
              checked={draft.outcome === outcome}
              onChange={() => edit({ outcome })}
              required
            />
            <span>
              <strong>{label}</strong> <span class="hint">{meaning}</span>
            </span>
          </label>
        ))}
      </fieldset>
      <label class="field">
        How do you know?
        <textarea
          value={draft.rationale}
          onInput={(event) => edit({ rationale: event.currentTarget.value })}
          rows={3}
          maxLength={4096}
          required
        />
      </label>
      <EvidenceRows
        rows={draft.evidence}
        onChange={(change) => edit({ evidence: change(latest.current.evidence) })}
      />
      <label class="choice">
        <input
          type="checkbox"
          required
          checked={draft.attested === run.snapshot_hash}
          onChange={(event) =>
            edit({ attested: event.currentTarget.checked ? run.snapshot_hash : undefined })
          }
        />
        <span>
          <strong>Its effects have stopped</strong>{" "}
          <span class="hint">Whatever was running this call is dead, and can send nothing more.</span>
        </span>
      </label>
      {action.trouble && <TroubleNote trouble={action.trouble} />}
      <div class="heading">
        <p class="hint">The receipt is signed, and cannot be changed.</p>
        <button type="submit" class="button primary" aria-disabled={action.isBusy}>
          Record the review
        </button>
      </div>
    </form>
  );
}

function isField(target: EventTarget | null): boolean {
  return target instanceof HTMLInputElement && target.type !== "file";
}
