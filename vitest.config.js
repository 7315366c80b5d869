import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.{js,ts}"],
    reporters: process.env.FAIL_ON_SKIP ? ["default", "./test/support/no-skips.js"] : ["default"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Most suites wait on child processes, so more workers than cores still pays.
    maxWorkers: 3,
  },
});
