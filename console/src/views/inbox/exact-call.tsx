import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { isJsonObject, type Json } from "../../../../src/protocol/json.ts";
import { holdsHidden } from "../../ui/hidden-characters.ts";
import { Payload } from "../../ui/payload.tsx";

interface ExactCallProps {
  args: Json;
  /** Where it would go. */
  resolved?: Json;
  /** For a list, where many long calls would be slow. */
  isBrief?: boolean;
}

const FULL_LIMIT = 20_000;

/** A call that someone must judge. Its arguments are shown whole, since the last item may be the one that matters. */
export function ExactCall({ args, resolved, isBrief }: ExactCallProps): VNode {
  const firstLimit = isBrief ? undefined : FULL_LIMIT;
  const isDisguised = useMemo(() => holdsHidden([args, resolved ?? null]), [args, resolved]);
  const hasTarget = isJsonObject(resolved) && Object.keys(resolved).length > 0;
  return (
    <>
      <div class="exact-call">
        <section>
          <h4>Arguments</h4>
          <Payload value={args} firstLimit={isBrief ? undefined : Number.POSITIVE_INFINITY} exact />
        </section>
        {hasTarget && (
          <section>
            <h4>Goes to</h4>
            <Payload value={resolved} firstLimit={firstLimit} exact />
          </section>
        )}
      </div>
      {isDisguised && (
        <p class="note warn">
          This call holds invisible or look-alike characters. Each is shown as its code point.
        </p>
      )}
    </>
  );
}
