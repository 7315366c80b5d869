import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { existingProjectFolder, ProjectFiles } from "../project/files.ts";
import { Findings } from "../project/findings.ts";
import { loadLayout } from "../project/load-rules.ts";
import type { Providers } from "../project/providers.ts";
import { beginLoading, refuseErrors } from "../project/site.ts";
import type { SourceText } from "../protocol/diagnostic.ts";
import { junitOf, linesOf, type TestResult } from "../rehearsal/junit.ts";
import { runTest } from "../rehearsal/run-test.ts";
import { SetupError } from "../system/setup-error.ts";
import { visible } from "../system/visible.ts";
import { type CommonOptions, counted, fileError } from "./output.ts";

interface TestOptions extends CommonOptions {
  junit?: string;
  live?: boolean;
}

export async function test(options: TestOptions, ...paths: string[]): Promise<number> {
  const dir = existingProjectFolder(options.project);
  const sources = readTests(dir, paths);
  const layout = await loadLayout({ dir, env: process.env });
  const bench = { dir, layout, live: options.live ? await liveProviders(dir) : undefined };
  const results: TestResult[] = [];
  for (const source of sources) {
    const beganAt = performance.now();
    const faults = await runTest(bench, source);
    results.push({ file: source.file, faults, seconds: (performance.now() - beganAt) / 1000 });
    console.log(`${faults.length > 0 ? "FAIL" : "pass"}  ${visible(source.file)}`);
    for (const line of faults.flatMap(linesOf)) console.log(`      ${line}`);
  }
  const failures = results.filter(({ faults }) => faults.length > 0).length;
  console.log(`\n${counted(results.length, "test")}: ${failures > 0 ? `${failures} failed` : "all passed"}.`);
  if (options.junit !== undefined) writeReport(options.junit, junitOf(results));
  return failures > 0 ? 1 : 0;
}

/** A path is taken from the working folder, as a shell completes it, or else from the project's. */
function readTests(dir: string, paths: string[]): SourceText[] {
  const findings = new Findings();
  const files = new ProjectFiles(dir, findings);
  const named = (path: string): SourceText[] => {
    const found = [resolve(path), resolve(dir, path)].find((each) => existsSync(each));
    if (!found) throw new SetupError(`The test ${visible(path)} does not exist. Check the path.`);
    const file = relative(dir, found);
    return statSync(found).isDirectory()
      ? files.readAll(file || "tests", [".toml"])
      : [files.read(file) ?? []].flat();
  };
  const sources = paths.length > 0 ? paths.flatMap(named) : files.readAll("tests", [".toml"]);
  refuseErrors(findings.all);
  if (sources.length > 0) return sources;
  throw new SetupError(
    `No test was found in ${visible(paths.join(", ")) || join(dir, "tests")}. Write one, or make one from a run with: sekisho test record --id KEY`,
  );
}

/** It resolves the providers' keys, and no other secret. */
async function liveProviders(dir: string): Promise<Providers> {
  const { loadProviders } = await import("../project/load-providers.ts");
  const loading = await beginLoading({ dir, env: process.env, withoutStore: true });
  const providers = await loadProviders(loading, undefined);
  refuseErrors(loading.findings.all);
  return providers;
}

function writeReport(file: string, xml: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, xml);
  } catch (error) {
    throw fileError(error, `The tests ran, but ${file} cannot be written`, "Give --junit another path.");
  }
}
