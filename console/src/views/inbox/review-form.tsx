import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { RunDetail } from "../../../../src/protocol/operator.ts";
import type { Resolution } from "../../../../src/protocol/results.ts";
import { useAction } from "../../api/use-action.ts";
import { navigate, runLink } from "../../route.ts";
import { TroubleNote } from "../../ui/trouble.tsx";
import { EvidenceRows } from "./evidence-rows.tsx";
import { OUTCOMES } from "./wording.ts";

export function ReviewForm({ run }: { run: RunDetail }): VNode {
  const action = useAction<Resolution>();
  // The attestation is of one journal. Should that change under the form, the box clears.
  const [attested, setAttested] = useState<string>();
  const submit = async (form: HTMLFormElement): Promise<void> => {
    const fields = new FormData(form);
    const all = (name: string): string[] => fields.getAll(name).map((value) => String(value).trim());
    const digests = all("sha256");
    const review = {
      snapshot_hash: attested,
      outcome: fields.get("outcome"),
      rationale: fields.get("rationale"),
      evidence: all("reference").map((reference, at) => ({ reference, sha256: digests[at]?.toLowerCase() })),
      effects_stopped: true,
    };
    if (await action.send(`invocations/${run.invocation_id}/reconcile`, review))
      navigate(runLink(run.invocation_id));
  };
  return (
    <form
      class="card padded stack"
      aria-label="Review"
      // A review is final, so Enter in one of its fields must not send it.
      onKeyDown={(event) => event.key === "Enter" && isField(event.target) && event.preventDefault()}
      onSubmit={(event) => {
        event.preventDefault();
        void submit(event.currentTarget);
      }}
    >
      <fieldset>
        <legend>What happened?</legend>
        {Object.entries(OUTCOMES).map(([outcome, { label, meaning }]) => (
          <label class="choice">
            <input type="radio" name="outcome" value={outcome} required />
            <span>
              <strong>{label}</strong> <span class="hint">{meaning}</span>
            </span>
          </label>
        ))}
      </fieldset>
      <label class="field">
        How do you know?
        <textarea name="rationale" rows={3} maxLength={4096} required />
      </label>
      <EvidenceRows />
      <label class="choice">
        <input
          type="checkbox"
          required
          checked={attested === run.snapshot_hash}
          onChange={(event) => setAttested(event.currentTarget.checked ? run.snapshot_hash : undefined)}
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
