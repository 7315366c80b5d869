import type { VNode } from "preact";
import { useRole } from "../../api/operator.ts";
import { linkTo } from "../../route.ts";

export function ReconcileLink({ id }: { id: string }): VNode {
  return (
    <a class="button" href={linkTo(`inbox/${id}`)}>
      {useRole("admin") ? "Reconcile…" : "See what is in doubt"}
    </a>
  );
}
