import { linkTo, navigate } from "../route.ts";

let isSearchWanted = false;

/** Whether `/` led to the view that is now opening. True once. */
export function takeSearchWish(): boolean {
  const wanted = isSearchWanted;
  isSearchWanted = false;
  return wanted;
}

/** Shortcuts only move the focus. None of them decides anything. */
export function installKeyboard(): void {
  const shortcuts = new Map([
    ["/", focusSearch],
    ["j", () => focusItem(1)],
    ["k", () => focusItem(-1)],
  ]);
  addEventListener("keydown", (event) => {
    const shortcut = shortcuts.get(event.key);
    const isTyping = (event.target as Element).closest("input, textarea, select, dialog");
    if (!shortcut || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    shortcut();
  });
  keepFocus();
}

function focusSearch(): void {
  const field = document.querySelector<HTMLInputElement>("input[type=search]");
  field?.focus();
  field?.select();
  if (field) return;
  isSearchWanted = true;
  navigate(linkTo("runs"));
}

function focusItem(step: 1 | -1): void {
  const items = [...document.querySelectorAll<HTMLElement>("[data-item]")];
  const at = items.findIndex((item) => item.contains(document.activeElement));
  items[at < 0 ? 0 : at + step]?.focus();
}

/** A live update may move or remove the focused element, and the browser then drops the focus. */
function keepFocus(): void {
  let focused: HTMLElement | undefined;
  addEventListener("focusin", (event) => {
    focused = event.target as HTMLElement;
  });
  addEventListener("pointerdown", () => {
    focused = undefined;
  });
  new MutationObserver(() => {
    if (!focused || document.activeElement !== document.body) return;
    (focused.isConnected ? focused : document.querySelector("main"))?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
