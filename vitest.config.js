import { defineConfig } from "vitest/config";

// These keep `npm test` from staying under five minutes on two cores. CI runs them too.
const SLOW = [
  "test/console/{console,control,inbox,sign-in,standing}.test.js",
  "test/containment/*.test.js",
  "test/crash/*.test.js",
  "test/credentials/runs.test.js",
  "test/docs/{commands,examples}.test.js",
  "test/e2e/**/!(main-job|keys|hooks).test.js",
  "test/egress/tinyproxy.test.js",
  "test/examples/*.test.js",
  "test/exposure/{command,never-understates}.test.js",
  "test/import/{gitea,github,mcp-filesystem}.test.js",
  "test/local/{backup,bound-arguments,check,dev,disk}.test.js",
  "test/mcp/*.test.js",
  "test/nodes/*.test.js",
  "test/providers/real-servers.test.js",
  "test/rehearsal/commands.test.js",
  "test/sandbox/podman.test.js",
  "test/secrets/vault-proxy.test.js",
  "test/tools/large-outputs.test.js",
  "test/store/{move,postgres,postgres-tls}.test.js",
  "test/tracing/spans.test.js",
];

const SUITES = {
  test: { include: ["test/**/*.test.js"], exclude: SLOW },
  slow: { include: SLOW },
  postgres: { include: ["test/e2e/**/*.test.js"], globalSetup: "./test/support/postgres-setup.js" },
};

export default defineConfig(({ mode }) => ({
  test: {
    ...SUITES[mode],
    reporters: process.env.FAIL_ON_SKIP ? ["default", "./test/support/no-skips.js"] : ["default"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Most suites wait on child processes, so more workers than cores still pays.
    maxWorkers: 3,
  },
}));
