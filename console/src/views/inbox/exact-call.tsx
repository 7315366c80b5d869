import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { isJsonObject, type Json, stringifyJson } from "../../../../src/protocol/json.ts";
import { holdsHidden } from "../../ui/hidden-characters.ts";
import { Payload } from "../../ui/payload.tsx";

/** A call that someone must judge. `resolved` is where it would go. */
export function ExactCall({ args, resolved }: { args: Json; resolved?: Json }): VNode {
  const isDisguised = useMemo(() => holdsHidden(stringifyJson([args, resolved])), [args, resolved]);
  const hasTarget = isJsonObject(resolved) && Object.keys(resolved).length > 0;
  return (
    <>
      <div class="exact-call">
        <section>
          <h4>Arguments</h4>
          <Payload value={args} exact />
        </section>
        {hasTarget && (
          <section>
            <h4>Goes to</h4>
            <Payload value={resolved} exact />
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
