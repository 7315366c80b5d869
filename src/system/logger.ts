import { type DestinationStream, destination, pino } from "pino";
import { visible } from "./visible.ts";

const FLUSH_MS = 50;
const BATCH_BYTES = 4096;
const MAX_BACKLOG_BYTES = 16 * 2 ** 20;

/** One for each file descriptor, so that the lines of two servers in one process never mix. */
const sinks = new Map<number, DestinationStream>();

/** The part of pino's interface that the product uses. */
export interface Logger {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

/** JSON lines, or readable ones on a terminal. */
export function createLogger(stream: NodeJS.WriteStream & { fd: number }, level: keyof Logger): Logger {
  const options = {
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
  };
  if (stream.isTTY) return pino(options, { write: (line: string) => stream.write(readable(line)) });
  const sink = sinks.get(stream.fd) ?? openSink(stream.fd);
  sinks.set(stream.fd, sink);
  return pino(options, sink);
}

/**
 * Writes are synchronous, so none is half done at a crash. Node makes a pipe non-blocking, so what a slow
 * reader has no room for stays in the sink, and only the process's exit waits for it.
 */
function openSink(fd: number): DestinationStream {
  let isExiting = false;
  const sink = destination({
    fd,
    sync: true,
    minLength: BATCH_BYTES,
    maxLength: MAX_BACKLOG_BYTES,
    periodicFlush: FLUSH_MS,
    retryEAGAIN: () => isExiting,
  });
  // A log that cannot be written, on a full disk for one, must not end the runs that it describes.
  sink.on("error", () => {});
  process.once("exit", () => {
    isExiting = true;
    sink.end();
  });
  return sink;
}

/** Values stay JSON, so that no caller's text can start a line or move the cursor. */
function readable(line: string): string {
  const { time, level, msg, ...fields } = JSON.parse(line);
  const pairs = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`);
  return `${visible(`${time.slice(11, 23)} ${level.toUpperCase().padEnd(5)} ${msg}${pairs.join("")}`)}\n`;
}
