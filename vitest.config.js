import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.{js,ts}"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Most suites wait on child processes, so more workers than cores still pays.
    maxWorkers: 3,
  },
});
