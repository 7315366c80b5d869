import type { Transport } from "@modelcontextprotocol/client";
import type { Failure } from "./report.ts";

/** The way to one MCP server, for one call. */
export interface McpLink {
  transport: Transport;
  /** The text of the messages that arrived, since the SDK's own parsing rounds long numbers. */
  received(): string[];
  /** Ends the link. It gives the report where the link knows better than the SDK why the call broke off. */
  close(state: { callSent: boolean; replied: boolean }): Promise<Failure | undefined>;
}

/** Room for the protocol's own wrapping of a result, which may hold the output twice, and escaped. */
export function maxMessageBytes(maxOutputBytes: number): number {
  return 4 * maxOutputBytes + 1024 * 1024;
}
