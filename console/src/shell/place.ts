// Going back returns to where one was. The browser cannot do this itself, since a list is empty until it is read.
import { type Route, route } from "../route.ts";

const SETTLING_MS = 10_000;
const TAKING_OVER = ["wheel", "touchstart", "pointerdown", "keydown"];

interface Place {
  scrollY: number;
  /** The link that was followed, and how far down the window it was. Rows may have arrived above it since. */
  link?: { href: string; top: number };
}

const places = new Map<number, Place>();
let restoring = new AbortController();

export function keepPlaces(): void {
  history.scrollRestoration = "manual";
  let [entry, page] = [historyEntry(), pageOf(route.get())];
  route.subscribe(() => {
    restoring.abort();
    // The view that is being left is still on the screen.
    places.set(entry, currentPlace());
    const leftPage = page;
    [entry, page] = [historyEntry(), pageOf(route.get())];
    const place = places.get(entry);
    if (place) restore(place);
    else if (page !== leftPage) scrollTo(0, 0);
  });
  for (const type of TAKING_OVER) addEventListener(type, () => restoring.abort(), { passive: true });
}

const pageOf = ({ view, id, query }: Route): string =>
  `${view}/${id}/${query.get("list")}/${query.get("cursor")}`;

function historyEntry(): number {
  if (history.state === null) history.replaceState(Math.random(), "");
  return history.state;
}

function currentPlace(): Place {
  const link = document.activeElement?.closest("main a[href]");
  if (!link) return { scrollY };
  return { scrollY, link: { href: link.getAttribute("href") ?? "", top: link.getBoundingClientRect().top } };
}

/** A view arrives in parts, so this follows each change until the reader takes over. */
function restore({ scrollY: wanted, link }: Place): void {
  const observer = new MutationObserver(() => {
    const candidates = link
      ? document.querySelectorAll<HTMLElement>(`main a[href="${CSS.escape(link.href)}"]`)
      : [];
    const [found] = candidates;
    if (!link || !found || candidates.length > 1) return scrollTo(0, wanted);
    scrollBy(0, found.getBoundingClientRect().top - link.top);
    found.focus({ preventScroll: true });
  });
  observer.observe(document.body, { childList: true, subtree: true });
  restoring = new AbortController();
  const ending = [restoring.signal, AbortSignal.timeout(SETTLING_MS)];
  for (const signal of ending) signal.addEventListener("abort", () => observer.disconnect());
}
