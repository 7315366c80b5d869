import { chownSync } from "node:fs";
import { expect, it } from "vitest";
import { describeWith } from "../support/programs.js";
import { until } from "../support/until.js";
import { makeProject, openSandbox } from "./harness.js";
import { BUSYBOX, isolationTests, lifecycleTests, startListener, startStandInServer } from "./tier-suite.js";

describeWith({ runsc: "apt-get install runsc", ...BUSYBOX }, "tier2 without an image", () => {
  const table = () => ({ tier: "tier2" });
  lifecycleTests(table);
  isolationTests(table);

  it("runs on gVisor's kernel when an agent raises the tier, with the network when asked", async () => {
    const script = `${(await startListener()).dial}; busybox dmesg; node -p 6*7`;
    const { stdout } = await openSandbox({ tier: "tier1" }).sh(script, { tier: "tier2", network: true });
    expect(stdout).toMatch(/^reached\n.*gVisor.*\n42\n$/s);
  });

  it.runIf(process.getuid?.() === 0)(
    "works for an ordinary user, and says what is not enforced",
    async () => {
      const project = makeProject();
      for (const folder of [project.root, project.stateDir]) chownSync(folder, 65534, 65534);
      const seen = startStandInServer({ table: table(), project, argv: ["busybox", "dmesg"], uid: 65534 });
      await until(() => seen.exit && seen.server.stdout.closed);
      expect(seen.exit).toEqual({ code: 0, cleanedUp: true });
      expect(seen.stdout).toContain("gVisor");
      expect(seen.probe.unenforced.map((gap) => gap.split(" ")[0])).toEqual([
        "memory_mb",
        "cpus",
        "processes",
      ]);
    },
  );
});
