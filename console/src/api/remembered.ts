// What an operator has typed and not yet sent. It stays in this tab, for that operator, until they sign out.
import { useState } from "preact/hooks";
import { useOperator } from "./operator.ts";

const PREFIX = "sekisho.typed:";

// An earlier release kept the approver's name for whoever used the browser next.
localStorage.removeItem("sekisho.approver");

/** As `useState`, for a value that outlasts its view. Setting `undefined` forgets it. */
export function useRemembered<Value>(name: string): [Value | undefined, (value: Value | undefined) => void] {
  const item = PREFIX + JSON.stringify([useOperator().name, name]);
  const [value, setValue] = useState<Value | undefined>(
    () => JSON.parse(sessionStorage.getItem(item) ?? "null") ?? undefined,
  );
  const remember = (next: Value | undefined): void => {
    setValue(next);
    if (next === undefined) sessionStorage.removeItem(item);
    else sessionStorage.setItem(item, JSON.stringify(next));
  };
  return [value, remember];
}

export function forgetTyped(): void {
  for (const item of Object.keys(sessionStorage))
    if (item.startsWith(PREFIX)) sessionStorage.removeItem(item);
}
