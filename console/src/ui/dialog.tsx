import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import type { Trouble } from "../api/request.ts";
import { route } from "../route.ts";
import { TroubleNote } from "./trouble.tsx";

interface ConfirmProps {
  title: string;
  /** The label of the button that acts. There is none where the dialog only reports. */
  verb?: string;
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
 * nor a list that moves under the pointer can decide anything. What has been sent cannot be called back, so until
 * the answer comes, nothing closes it.
 */
export function Confirm(props: ConfirmProps): VNode {
  const { title, verb, refusal = "Cancel", tone = "primary", action, onConfirm, onClose, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector("h2")?.focus();
  }, []);
  const close = (): void => {
    if (!action.isBusy) dialog.current?.close();
  };
  useLayoutEffect(() => route.subscribe(close), [action.isBusy]);
  return (
    <dialog
      ref={dialog}
      aria-labelledby={titleId}
      onCancel={(event) => action.isBusy && event.preventDefault()}
      // A browser lets a second Esc through.
      onClose={() => (action.isBusy ? dialog.current?.showModal() : onClose())}
    >
      <div class="stack">
        <h2 id={titleId} tabIndex={-1}>
          {title}
        </h2>
        {children}
        <div class="actions">
          {action.trouble && <TroubleNote trouble={action.trouble} />}
          {action.isBusy && (
            <p class="hint" aria-live="polite">
              Sent, and too late to call back. Waiting for the answer…
            </p>
          )}
          <button type="button" class="button" aria-disabled={action.isBusy} onClick={close}>
            {action.trouble ? "Close" : refusal}
          </button>
          {verb && (
            <button
              type="button"
              class={`button ${tone}`}
              aria-disabled={action.isBusy}
              // The second click of a double click was aimed at the button that opened this.
              onClick={(event) => event.detail < 2 && onConfirm()}
            >
              {verb}
            </button>
          )}
        </div>
      </div>
    </dialog>
  );
}
