import { type DestinationStream, destination, pino } from "pino";
import { visible } from "./visible.ts";

const GATHER_MS = 50;
const MAX_BACKLOG_BYTES = 16 * 2 ** 20;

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
  // The sink never starts a write by itself, so what it is handed at exit is left for its synchronous flush.
  const sink = destination({
    fd: stream.fd,
    sync: false,
    minLength: MAX_BACKLOG_BYTES - 1,
    maxWrite: MAX_BACKLOG_BYTES,
    maxLength: MAX_BACKLOG_BYTES,
    periodicFlush: GATHER_MS,
  });
  // A log that cannot be written, on a full disk for one, must not end the runs that it describes.
  sink.on("error", () => {});
  return pino(options, gathering(sink));
}

/** The sink measures all that it holds whenever it is handed more, so it is handed many lines at once. */
function gathering(sink: ReturnType<typeof destination>): DestinationStream {
  let lines: string[] = [];
  const handOver = (): void => {
    process.off("exit", handOver);
    sink.write(lines.join(""));
    lines = [];
  };
  return {
    write(line: string): void {
      if (lines.push(line) > 1) return;
      process.prependListener("exit", handOver);
      setTimeout(() => {
        handOver();
        sink.flush();
      }, GATHER_MS);
    },
  };
}

/** Values stay JSON, so that no caller's text can start a line or move the cursor. */
function readable(line: string): string {
  const { time, level, msg, ...fields } = JSON.parse(line);
  const pairs = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`);
  return `${visible(`${time.slice(11, 23)} ${level.toUpperCase().padEnd(5)} ${msg}${pairs.join("")}`)}\n`;
}
