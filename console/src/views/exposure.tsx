import type { VNode } from "preact";
import type { ApprovalNeed, CallExposure, RouteExposure } from "../../../src/protocol/exposure.ts";
import {
  APPROVAL_TEXT,
  describeArgument,
  describeCall,
  describeInput,
  describePass,
  GUARD_RULE,
  groupRoutes,
  type RouteGroup,
} from "../../../src/protocol/exposure-text.ts";
import { Badge } from "../ui/badge.tsx";
import { Text } from "../ui/text.tsx";

export function ApprovalBadge({ need }: { need: ApprovalNeed }): VNode {
  return <Badge tone={need === "never" ? "plain" : "warn"}>{APPROVAL_TEXT[need]}</Badge>;
}

export function Exposure({ routes }: { routes: RouteExposure[] }): VNode {
  return (
    <section class="exposure" aria-label="Exposure">
      <h3>Exposure</h3>
      <p class="hint">The most that a model which obeys every instruction could do, on each route.</p>
      {groupRoutes(routes).map((group) => (
        <Route key={group.title} {...group} />
      ))}
    </section>
  );
}

function Route({ title, exposure }: RouteGroup): VNode {
  const { meeting, calls } = exposure;
  const input = describeInput(exposure);
  return (
    <details open={meeting !== null}>
      <summary>
        <Badge tone={meeting ? "bad" : "good"}>{meeting ? "exposed" : "passes"}</Badge> <Text>{title}</Text>
      </summary>
      {meeting ? (
        <div class="note bad">
          <strong>
            <Text>{meeting.detail}</Text>
          </strong>
          <p>
            <Text>{meeting.next_action}</Text>
          </p>
          <pre>{GUARD_RULE}</pre>
        </div>
      ) : (
        <p>{describePass(exposure)}</p>
      )}
      {input && (
        <p class="hint">
          <Text>{input}</Text>
        </p>
      )}
      <ul class="entries">
        {calls.map((call) => (
          <Call call={call} />
        ))}
      </ul>
    </details>
  );
}

function Call({ call }: { call: CallExposure }): VNode {
  return (
    <li>
      <code>
        <Text>{call.name}</Text>
      </code>
      <ApprovalBadge need={call.approval} />
      <span class="hint">
        <Text>{describeCall(call).join(" · ")}</Text>
      </span>
      {call.arguments.map((argument) => (
        <p class="hint">
          <code>{argument.name}</code> is <Text>{describeArgument(argument)}</Text>
        </p>
      ))}
    </li>
  );
}
