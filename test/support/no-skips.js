/** A reporter that fails the run if any test was skipped. CI installs every program, so none may be. */
export default class NoSkips {
  onTestRunEnd(modules) {
    const skipped = modules.flatMap((module) => [...module.children.allTests("skipped")]);
    for (const test of skipped) console.error(`Skipped: ${test.fullName}`);
    if (skipped.length > 0) process.exitCode = 1;
  }
}
