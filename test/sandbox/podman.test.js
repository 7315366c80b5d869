import { afterAll, beforeAll, expect, it, vi } from "vitest";
import { probeTier } from "../../src/sandbox/probe.ts";
import { sandboxSettingsSchema } from "../../src/sandbox/settings.ts";
import { PODMAN, setUpPodman } from "../support/podman.js";
import { describeAsRootWith, describeWith } from "../support/programs.js";
import { openSandbox } from "./harness.js";
import { isolationTests, lifecycleTests } from "./tier-suite.js";

describeAsRootWith(PODMAN, "an image on Podman", () => {
  let engine;
  beforeAll(() => {
    engine = setUpPodman();
    for (const [name, value] of Object.entries(engine.env)) vi.stubEnv(name, value);
  });
  afterAll(() => engine?.remove());
  const tableFor = (tier) => () => ({ tier, image: engine.image, engine: "podman" });
  const hasNoContainer = () => engine.podman("ps", "--all", "--quiet") === "";

  lifecycleTests(tableFor("tier1"), hasNoContainer);
  isolationTests(tableFor("tier1"));

  it("removes a container that is stopped while it is being made", async () => {
    const worker = await openSandbox(tableFor("tier1")()).start(["sleep", "60"]);
    worker.stop();
    expect(await worker.exited).toEqual({ code: null, killedBy: "stop", cleanedUp: true });
    expect(hasNoContainer()).toBe(true);
  });

  it("applies a manifest's own limits", async () => {
    const { sh } = openSandbox(tableFor("tier1")());
    expect((await sh("ulimit -n", { limits: { openFiles: 32 } })).stdout).toBe("32\n");
  });

  it("names an absent image without pulling it", async () => {
    const settings = sandboxSettingsSchema.parse({ image: "localhost/absent:1", engine: "podman" });
    expect((await probeTier("tier1", settings)).problem).toContain("podman pull localhost/absent:1");
  });

  describeWith({ runsc: "apt-get install runsc" }, "with gVisor", () => {
    lifecycleTests(tableFor("tier2"), hasNoContainer);
    isolationTests(tableFor("tier2"));

    it("runs on gVisor's kernel", async () => {
      expect((await openSandbox(tableFor("tier2")()).run(["dmesg"])).stdout).toContain("gVisor");
    });
  });
});
