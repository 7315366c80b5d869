import type { VNode } from "preact";
import { useOperator } from "../api/operator.ts";
import { signOut } from "../api/sign-in.ts";
import { type Live, POLL_MS } from "../api/use-live.ts";
import { useCell } from "../cell.ts";
import { formatCompact } from "../format.ts";
import { linkTo } from "../route.ts";
import { Badge } from "../ui/badge.tsx";
import { Icon } from "../ui/icon.tsx";
import { Text } from "../ui/text.tsx";
import { now } from "../ui/time.tsx";
import { isDark, toggleTheme } from "./theme.ts";

export const VIEWS = new Map([
  ["inbox", "Inbox"],
  ["runs", "Runs"],
  ["deliveries", "Deliveries"],
  ["charts", "Charts"],
  ["costs", "Costs"],
  ["agents", "Agents"],
]);

export function Header({
  view,
  waiting,
  live,
}: {
  view: string;
  waiting: number;
  live: Live<unknown>;
}): VNode {
  const operator = useOperator();
  const isDarkNow = useCell(isDark);
  const themeLabel = `Use the ${isDarkNow ? "light" : "dark"} theme`;
  return (
    <header class="top">
      <div class="top-inner">
        <a class="brand" href={linkTo("inbox")}>
          <img src="icon.svg" alt="" width="24" height="24" />
          Sekisho
        </a>
        <nav aria-label="Views">
          {Array.from(VIEWS, ([name, label]) => (
            <a href={linkTo(name)} aria-current={name === view ? "page" : undefined}>
              {label} {name === "inbox" && waiting > 0 && <span class="count">{formatCompact(waiting)}</span>}
            </a>
          ))}
        </nav>
        <div class="top-tools">
          <Connection live={live} />
          <span class="who" title={`Signed in as ${operator.name}: ${operator.roles.join(", ")}`}>
            <Text>{operator.name}</Text>
          </span>
          <button
            type="button"
            class="icon-button"
            aria-label={themeLabel}
            title={themeLabel}
            onClick={toggleTheme}
          >
            <Icon name={isDarkNow ? "sun" : "moon"} />
          </button>
          <button type="button" class="icon-button" aria-label="Sign out" title="Sign out" onClick={signOut}>
            <Icon name="leave" />
          </button>
        </div>
      </div>
    </header>
  );
}

function Connection({ live: { trouble, freshAtMs = 0 } }: { live: Live<unknown> }): VNode {
  const isOverdue = useCell(now) - freshAtMs > POLL_MS * 3;
  if (trouble) return <Badge tone="bad">Not live</Badge>;
  return isOverdue ? <Badge tone="warn">Connecting</Badge> : <Badge tone="good">Live</Badge>;
}
