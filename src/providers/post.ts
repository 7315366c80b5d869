import type { Dispatcher } from "undici";
import type { ResponseHeaders } from "../egress/egress.ts";
import type { StopSignal } from "../system/stopper.ts";
import { loadUndici } from "../system/undici.ts";

export const MAX_REPLY_MIB = 8;

export interface RawReply {
  status: number;
  headers: ResponseHeaders;
  text: string;
}

const utf8 = new TextDecoder();
let sharedAgent: Dispatcher | undefined;

/** A model may be silent for minutes, or trickle spaces for ever, so `signal` is the only deadline. */
export function post(
  { origin, path, headers }: Pick<Dispatcher.DispatchOptions, "origin" | "path" | "headers">,
  body: string,
  signal: StopSignal,
): Promise<RawReply> {
  sharedAgent ??= new (loadUndici().Agent)({
    headersTimeout: 0,
    bodyTimeout: 0,
    maxResponseSize: MAX_REPLY_MIB * 2 ** 20,
  });
  const agent = sharedAgent;
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let head: Omit<RawReply, "text">;
    let started: Dispatcher.DispatchController | undefined;
    const abort = (): void => {
      reject(signal.reason);
      started?.abort(new Error("stopped"));
    };
    signal.addEventListener("abort", abort);
    agent.dispatch(
      { origin, path, method: "POST", headers, body },
      {
        onRequestStart(controller) {
          started = controller;
          if (signal.aborted) abort();
        },
        onResponseStart(_controller, status, headers) {
          head = { status, headers };
        },
        onResponseData(_controller, chunk) {
          chunks.push(chunk);
        },
        onResponseEnd() {
          signal.removeEventListener("abort", abort);
          resolve({ text: utf8.decode(Buffer.concat(chunks)), ...head });
        },
        onResponseError(_controller, error) {
          signal.removeEventListener("abort", abort);
          reject(error);
        },
      },
    );
  });
}
