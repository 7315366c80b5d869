import { defineConfig } from "vitest/config";

// These install the package from the registry's dependencies, which is too slow for `npm test`.
export default defineConfig({
  test: { include: ["test/package/*.check.js"], testTimeout: 120_000, hookTimeout: 600_000 },
});
