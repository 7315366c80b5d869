import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createSecretResolver } from "../../src/secrets/resolver.ts";
import { onCleanup } from "../support/cleanup.js";
import { freePort } from "../support/postgres-server.js";
import { describeWith } from "../support/programs.js";
import { temporaryFolder, writeFiles } from "../support/project.js";
import { until } from "../support/until.js";
import { startVault, VAULT } from "../support/vault.js";

describeWith(VAULT, "a real Vault Proxy", () => {
  test("adds its own token, so its address is all that is needed", async () => {
    const vault = await startVault();
    onCleanup(vault.stop);
    await vault.call("POST", "secret/data/app", { data: { key: "s3cret-value" } });
    const dir = temporaryFolder();
    const listen = `127.0.0.1:${await freePort()}`;
    writeFiles(dir, {
      token: vault.token,
      "proxy.hcl": `
        vault { address = "${vault.address}" }
        auto_auth {
          method "token_file" {
            config = { token_file_path = "${join(dir, "token")}" }
          }
        }
        api_proxy { use_auto_auth_token = true }
        listener "tcp" {
          address = "${listen}"
          tls_disable = true
        }`,
    });
    const options = { env: { PATH: process.env.PATH }, stdio: "ignore" };
    const child = spawn("vault", ["proxy", `-config=${join(dir, "proxy.hcl")}`], options);
    const closed = once(child, "close");
    onCleanup(() => child.kill("SIGKILL") && closed);

    const env = { VAULT_ADDR: `http://${listen}` };
    const resolver = createSecretResolver({ projectDir: dir, env, vaultMount: "secret" });
    // It listens a moment before it has logged in.
    expect(await until(async () => (await resolver.resolve("vault://app/key")).value)).toBe("s3cret-value");
  });
});
