import { Cell } from "./cell.ts";

/** A view's address is all in the fragment, so the server has one page and a proxy may mount it anywhere. */
export interface Route {
  view: string;
  id?: string;
  query: URLSearchParams;
}

export type Parameters = Record<string, string | null | undefined>;

function readRoute(): Route {
  const [path = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, id] = path.split("/");
  return { view: view || "inbox", id: id || undefined, query: new URLSearchParams(query.join("?")) };
}

export const route = new Cell(readRoute());
addEventListener("hashchange", () => route.set(readRoute()));

/** Empty parameters are left out. */
export function withQuery(path: string, parameters: Parameters): string {
  const given = Object.entries(parameters).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export function linkTo(view: string, parameters: Parameters = {}): string {
  return withQuery(`#/${view}`, parameters);
}

export function runLink(key: string): string {
  return linkTo(`runs/${encodeURIComponent(key)}`);
}

export function navigate(link: string): void {
  location.hash = link;
}
