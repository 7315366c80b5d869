import { defineConfig } from "vitest/config";

// These checks read other people's files from ../shared, which a clone does not have.
export default defineConfig({ test: { include: ["test/corpus/*.check.js"], testTimeout: 60_000 } });
