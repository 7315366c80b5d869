import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { announce } from "../shell/notice.tsx";
import { request, type Trouble } from "./request.ts";
import { refreshAll } from "./use-live.ts";

interface Action<Value> {
  isBusy: boolean;
  trouble?: Trouble;
  /** Resolves to the reply, or to nothing where it failed or another was already on its way. */
  send(path: string, body: object): Promise<Value | undefined>;
}

export function useAction<Value>(timeoutMs?: number): Action<Value> {
  const [state, setState] = useState<Omit<Action<Value>, "send">>({ isBusy: false });
  const isSending = useRef(false);
  const isShown = useRef(true);
  useLayoutEffect(
    () => () => {
      isShown.current = false;
    },
    [],
  );
  const send = async (path: string, body: object): Promise<Value | undefined> => {
    if (isSending.current) return undefined;
    isSending.current = true;
    setState({ isBusy: true });
    const reply = await request<Value>(path, { body, timeoutMs });
    isSending.current = false;
    setState({ isBusy: false, trouble: reply.ok ? undefined : reply.trouble });
    // Silence would pass for success.
    if (!reply.ok && !isShown.current) announce(`${reply.trouble.detail} ${reply.trouble.next_action}`);
    refreshAll();
    return reply.ok ? reply.value : undefined;
  };
  return { ...state, send };
}
