import { destination, pino } from "pino";
import { visible } from "./visible.ts";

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
  // Each write wakes a thread, so lines gather for a moment first.
  const buffering = { sync: false, minLength: 8192, periodicFlush: 50, maxLength: 16 * 1024 * 1024 };
  const sink = destination({ fd: stream.fd, ...buffering });
  // A log that cannot be written, on a full disk for one, must not end the runs that it describes.
  sink.on("error", () => {});
  return pino(options, sink);
}

/** Values stay JSON, so that no caller's text can start a line or move the cursor. */
function readable(line: string): string {
  const { time, level, msg, ...fields } = JSON.parse(line);
  const pairs = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`);
  return `${visible(`${time.slice(11, 23)} ${level.toUpperCase().padEnd(5)} ${msg}${pairs.join("")}`)}\n`;
}
