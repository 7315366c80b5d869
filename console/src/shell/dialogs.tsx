import { Fragment, type VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { Cell, useCell } from "../cell.ts";

const opened = new Cell<{ dialog: VNode; serial: number } | undefined>(undefined);
let serial = 0;

/**
 * Opens a dialog that belongs to the page, not to the row that offered it. The row goes as soon as anyone acts on
 * it, and the dialog must stay to say who did.
 */
export function openDialog(dialog: VNode): void {
  opened.set({ dialog, serial: ++serial });
}

export function closeDialog(): void {
  opened.set(undefined);
}

export function Dialogs(): VNode | null {
  const shown = useCell(opened);
  // Whoever signs in next must not find it open.
  useLayoutEffect(() => closeDialog, []);
  return shown ? <Fragment key={shown.serial}>{shown.dialog}</Fragment> : null;
}
