import type { VNode } from "preact";
import { linkTo, navigate, type Parameters } from "../../route.ts";

const FIELDS = {
  tool: ["Tool", "refund"],
  route: ["Route", "hook:disputes"],
  policy: ["Policy", "refund_limit"],
  caller: ["Caller", "caller:billing"],
  thread: ["Thread id", ""],
  since: ["From", "7d"],
  until: ["Before", "2026-01-31"],
};
export const MORE_FILTERS = Object.keys(FIELDS);

interface MoreFiltersProps {
  filters: Parameters;
  suggestions: Record<string, string[]>;
}

/** The filters whose values are typed. It is open whenever one is in force, so that none can hide. */
export function MoreFilters({ filters, suggestions }: MoreFiltersProps): VNode {
  const inForce = MORE_FILTERS.filter((name) => filters[name]);
  const apply = (form: HTMLFormElement): void => {
    const typed = new FormData(form);
    const given = MORE_FILTERS.map((name) => [name, String(typed.get(name)).trim()]);
    navigate(linkTo("runs", { ...filters, ...Object.fromEntries(given) }));
  };
  return (
    <details class="more-filters" open={inForce.some((name) => name !== "since")}>
      <summary>More filters</summary>
      <form
        key={JSON.stringify(filters)}
        onSubmit={(event) => {
          event.preventDefault();
          apply(event.currentTarget);
        }}
      >
        {Object.entries(FIELDS).map(([name, [label, example]]) => (
          <label class="field">
            {label}
            <input
              name={name}
              defaultValue={filters[name] ?? ""}
              placeholder={example && `e.g. ${example}`}
              list={`${name}-suggestions`}
              spellcheck={false}
              autocapitalize="off"
            />
            <datalist id={`${name}-suggestions`}>
              {[...new Set(suggestions[name])].map((value) => (
                <option value={value} />
              ))}
            </datalist>
          </label>
        ))}
        <div class="actions">
          <button type="submit" class="button">
            Apply
          </button>
          <a href={linkTo("runs")}>Clear</a>
        </div>
      </form>
    </details>
  );
}
