import { type Command, InvalidArgumentError, Option } from "commander";

type Action<Options> = (options: Options, ...args: string[]) => Promise<number>;

/**
 * Gives a command all options and its arguments, and exits with the code that it returns. Its module is
 * loaded only then, so that no command pays for another's dependencies.
 */
export function runs<Options>(load: () => Promise<Action<Options>>): (this: Command) => Promise<void> {
  return async function (this: Command): Promise<void> {
    process.exitCode = await (await load())(this.optsWithGlobals() as Options, ...this.args);
  };
}

export function port(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("Give a port from 0 to 65535.");
  return Number(text);
}

export const json = (): Option => new Option("--json", "print JSON");
export const runKey = (): Option =>
  new Option("--id <key>", "the run's Idempotency-Key").makeOptionMandatory();

export function publicKeys(): Option {
  return new Option("--public-key <hex>", "a trusted key; repeat it where the key was rotated").argParser(
    gather,
  );
}

export function limit(): Option {
  return new Option("--limit <count>", "list at most this many").default(50).argParser((text) => {
    if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 up.");
    return Number(text);
  });
}

/** Left to itself, an option that is given twice silently loses its first value. */
export const gather = (value: string, earlier: string[] = []): string[] => [...earlier, value];
