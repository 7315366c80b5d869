import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findProgram } from "./programs.js";

export const PODMAN = {
  podman: "apt-get install podman",
  runc: "apt-get install runc",
  busybox: "apt-get install busybox-static",
};

/** Podman with its own settings and storage, and one image made from the host's static busybox. */
export function setUpPodman() {
  const folder = mkdtempSync(join(tmpdir(), "sekisho-podman-"));
  const env = {
    CONTAINERS_CONF: join(folder, "containers.conf"),
    CONTAINERS_STORAGE_CONF: join(folder, "storage.conf"),
  };
  // These settings let Podman run on a machine with no systemd and low hard limits.
  writeFileSync(
    env.CONTAINERS_CONF,
    `[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
tmp_dir = "${folder}/tmp"
`,
  );
  writeFileSync(
    env.CONTAINERS_STORAGE_CONF,
    `[storage]\ndriver = "vfs"\ngraphroot = "${folder}/graph"\nrunroot = "${folder}/run"\n`,
  );
  const podman = (...args) =>
    String(execFileSync("podman", args, { env: { ...process.env, ...env }, stdio: "pipe" }));

  const bin = join(folder, "root/bin");
  mkdirSync(bin, { recursive: true });
  copyFileSync(findProgram("busybox"), join(bin, "busybox"));
  for (const applet of String(execFileSync("busybox", ["--list"])).split("\n")) {
    if (applet && applet !== "busybox") symlinkSync("busybox", join(bin, applet));
  }
  execFileSync("tar", ["-C", join(folder, "root"), "-cf", join(folder, "root.tar"), "."]);
  const image = "localhost/sekisho-test:1";
  podman("import", join(folder, "root.tar"), image);

  const remove = () => {
    podman("rm", "--all", "--force", "--time=0");
    rmSync(folder, { recursive: true, force: true });
  };
  return { env, image, podman, remove };
}
