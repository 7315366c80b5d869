import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { linkTo, navigate, type Parameters } from "../route.ts";
import { takeSearchWish } from "../shell/keyboard.ts";
import { Icon } from "./icon.tsx";

export interface Choice {
  parameter: string;
  label: string;
  options: readonly string[];
}

interface FiltersProps {
  view: string;
  /** As the address has them. `q` is the search. */
  filters: Parameters;
  /** The parameters that say which list this is. */
  kept?: Parameters;
  /** Without one, there is no search. */
  placeholder?: string;
  choices: Choice[];
}

/** A list's search and filters. They live in the address, so that any list can be linked to. */
export function Filters({ view, filters, kept, placeholder, choices }: FiltersProps): VNode {
  const field = useRef<HTMLInputElement>(null);
  // Set by hand, or each live update would undo what is being typed.
  useLayoutEffect(() => {
    if (field.current) field.current.value = filters.q ?? "";
  }, [filters.q]);
  useLayoutEffect(() => {
    if (takeSearchWish()) field.current?.focus();
  }, []);
  const search = (event: Event): void => {
    event.preventDefault();
    // An id copied out of a JSON reply brings its quotes and comma. Filters could only hide its one match.
    const q = field.current?.value.replace(/^[\s"]+|[\s",]{1,8}$/g, "");
    navigate(linkTo(view, { ...kept, ...(q ? {} : filters), q }));
  };
  return (
    <search class="filters">
      {placeholder && (
        <form class="search" onSubmit={search}>
          <Icon name="search" />
          <input
            ref={field}
            type="search"
            aria-label={`Search ${view}`}
            placeholder={placeholder}
            spellcheck={false}
            autocapitalize="off"
            onInput={(event) => event.currentTarget.value === "" && search(event)}
          />
          <kbd>/</kbd>
        </form>
      )}
      {choices.map(({ parameter, label, options }) => (
        <select
          aria-label={label}
          value={filters[parameter] ?? ""}
          onChange={(event) =>
            navigate(linkTo(view, { ...kept, ...filters, [parameter]: event.currentTarget.value }))
          }
        >
          <option value="">Any {label.toLowerCase()}</option>
          {[...new Set([...options, filters[parameter]])].map(
            (option) => option && <option value={option}>{option}</option>,
          )}
        </select>
      ))}
    </search>
  );
}

export function filtersOf(query: URLSearchParams, names: readonly string[]): Parameters {
  return Object.fromEntries(names.map((name) => [name, query.get(name)]));
}

interface PagerProps {
  view: string;
  filters: Parameters;
  cursor: string | null;
  nextCursor?: string | null;
  /** Of the links to the first page and to the next. */
  labels?: [string, string];
}

export function Pager({
  view,
  filters,
  cursor,
  nextCursor,
  labels = ["Newest", "Older"],
}: PagerProps): VNode | null {
  if (!cursor && !nextCursor) return null;
  return (
    <nav class="actions" aria-label="Pages">
      {cursor && (
        <a class="button" href={linkTo(view, filters)}>
          {labels[0]}
        </a>
      )}
      {nextCursor && (
        <a class="button" href={linkTo(view, { ...filters, cursor: nextCursor })}>
          {labels[1]}
        </a>
      )}
    </nav>
  );
}
