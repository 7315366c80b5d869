import { defineConfig } from "vitest/config";

const EVERYTHING = { include: ["test/**/*.test.{js,ts}"] };
const END_TO_END_ON_POSTGRES = {
  include: ["test/e2e/**/*.test.{js,ts}"],
  globalSetup: "./test/support/postgres-setup.js",
};

export default defineConfig(({ mode }) => ({
  test: {
    ...(mode === "postgres" ? END_TO_END_ON_POSTGRES : EVERYTHING),
    reporters: process.env.FAIL_ON_SKIP ? ["default", "./test/support/no-skips.js"] : ["default"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Most suites wait on child processes, so more workers than cores still pays.
    maxWorkers: 3,
  },
}));
