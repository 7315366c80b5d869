import { expect, it } from "vitest";
import { describeWith } from "../support/programs.js";
import { openSandbox } from "./harness.js";
import { BUSYBOX, isolationTests, lifecycleTests, startListener } from "./tier-suite.js";

describeWith({ runsc: "apt-get install runsc", ...BUSYBOX }, "tier2 without an image", () => {
  const table = () => ({ tier: "tier2" });
  lifecycleTests(table);
  isolationTests(table);

  it("runs on gVisor's kernel when an agent raises the tier, with the network when asked", async () => {
    const script = `${(await startListener()).dial}; busybox dmesg; node -p 6*7`;
    const { stdout } = await openSandbox({ tier: "tier1" }).sh(script, { tier: "tier2", network: true });
    expect(stdout).toMatch(/^reached\n.*gVisor.*\n42\n$/s);
  });
});
