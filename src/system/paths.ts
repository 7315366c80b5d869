import { isAbsolute, relative, sep } from "node:path";

/** Whether `path` is `folder` or lies below it. It follows no link, so give it real paths. */
export function isWithin(path: string, folder: string): boolean {
  const steps = relative(folder, path);
  return steps.split(sep)[0] !== ".." && !isAbsolute(steps);
}
