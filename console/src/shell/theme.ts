import { Cell } from "../cell.ts";

const THEME_ITEM = "sekisho.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

function readIsDark(): boolean {
  return root.dataset.theme === "dark" || (root.dataset.theme !== "light" && systemDark.matches);
}

export const isDark = new Cell(readIsDark());
systemDark.addEventListener("change", () => isDark.set(readIsDark()));

/** Switching back to the system's own theme follows the system again. */
export function toggleTheme(): void {
  const wantsDark = !isDark.get();
  root.dataset.theme = wantsDark === systemDark.matches ? "system" : wantsDark ? "dark" : "light";
  localStorage.setItem(THEME_ITEM, root.dataset.theme);
  isDark.set(wantsDark);
}
