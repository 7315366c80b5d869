import { asOperator, type Intention } from "../admin/actions.ts";
import type { Storage } from "../lifecycle/storage.ts";
import type { Attempt } from "../problems/render.ts";
import { operatorName } from "./arguments.ts";
import { unwrap } from "./output.ts";

/** Does an action under the shell's user name, and gives its value or throws its failure. */
export async function asLocalUser<Value>(
  storage: Storage,
  intention: Omit<Intention, "by">,
  act: (by: string) => Promise<Attempt<Value>>,
): Promise<Value> {
  const by = operatorName();
  return unwrap(await asOperator(storage, { ...intention, by }, () => act(by)));
}
