import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import type { Trouble } from "../api/request.ts";
import { TroubleNote } from "./trouble.tsx";

interface ConfirmProps {
  title: string;
  /** The label of the button that acts. */
  verb: string;
  /** The label of the button that does not, where "Cancel" could be taken for the act. */
  refusal?: string;
  tone?: "primary" | "danger";
  action: { isBusy: boolean; trouble?: Trouble };
  onConfirm(): void;
  onClose(): void;
  children: ComponentChildren;
}

/**
 * The second step of a decision. It is no form and opens with the focus on its title, so neither a held Enter
 * nor a list that moves under the pointer can decide anything.
 */
export function Confirm(props: ConfirmProps): VNode {
  const { title, verb, refusal = "Cancel", tone = "primary", action, onConfirm, onClose, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector("h2")?.focus();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <div class="stack">
        <h2 id={titleId} tabIndex={-1}>
          {title}
        </h2>
        {children}
        {action.trouble && <TroubleNote trouble={action.trouble} />}
        <div class="actions">
          <button type="button" class="button" onClick={() => dialog.current?.close()}>
            {refusal}
          </button>
          <button
            type="button"
            class={`button ${tone}`}
            aria-disabled={action.isBusy}
            // The second click of a double click was aimed at the button that opened this.
            onClick={(event) => event.detail < 2 && onConfirm()}
          >
            {verb}
          </button>
        </div>
      </div>
    </dialog>
  );
}
