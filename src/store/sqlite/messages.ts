import type { OperationName } from "../operations.ts";

export interface Request {
  id: number;
  name: OperationName;
  args: unknown[];
}

export type Response = { id: number; value: unknown } | { id: number; error: string };

export type ToWorker = Request[] | "close";
export type FromWorker =
  { opened: true } | { openError: string; namesTheFix: boolean } | { answers: Response[]; wake: boolean };
