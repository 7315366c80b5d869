import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { RunDetail } from "../../../../src/protocol/operator.ts";
import { formatDate, formatDuration, plural } from "../../format.ts";
import { Icon } from "../../ui/icon.tsx";
import { Empty } from "../../ui/loaded.tsx";
import { stepsOf } from "./steps.tsx";

const STEPS_AT_ONCE = 150;
/** Always shown, so that a long run is seen to grow and to end. */
const LATEST_STEPS = 30;

export function Timeline({ run }: { run: RunDetail }): VNode {
  const [limit, setLimit] = useState(STEPS_AT_ONCE);
  const steps = useMemo(() => stepsOf(run), [run]);
  if (run.pruned_at) {
    return (
      <Empty icon="clock" title="This run has been pruned">
        Its input and journal are gone. Its key is kept, and never runs again.
      </Empty>
    );
  }
  const createdMs = Date.parse(run.created_at);
  const latestFrom = Math.max(limit, steps.length - LATEST_STEPS);
  const hidden = latestFrom - limit;
  return (
    <section class="card padded" aria-label="Timeline">
      <ol class="timeline">
        {steps.map(({ icon, tone = "plain", title, aside, body, atMs }, at) =>
          at >= limit && at < latestFrom ? (
            at === limit && (
              <li key="more">
                <span class="marker plain">
                  <Icon name="clock" />
                </span>
                <div class="step-head">
                  <button type="button" class="button" onClick={() => setLimit(limit + STEPS_AT_ONCE)}>
                    Show more ({plural(hidden, "step")} hidden here)
                  </button>
                </div>
              </li>
            )
          ) : (
            <li key={at} tabIndex={-1} data-item>
              <span class={`marker ${tone}`}>
                <Icon name={icon} />
              </span>
              <div class="step-head">
                <p class="line">
                  {tone === "plain" && !body ? <span>{title}</span> : <strong>{title}</strong>}
                  {aside && <span class="hint">{aside}</span>}
                </p>
                <span class="hint number" title={formatDate(atMs)}>
                  +{formatDuration(atMs - createdMs)}
                </span>
              </div>
              {body && <div class="step-body">{body}</div>}
            </li>
          ),
        )}
      </ol>
    </section>
  );
}
