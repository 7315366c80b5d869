import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { createSecretResolver } from "../../src/secrets/resolver.ts";
import { describeWith } from "../support/programs.js";
import { startVault, VAULT } from "../support/vault.js";

const resolverFor = (env, more) =>
  createSecretResolver({ projectDir: ".", env, vaultMount: "secret", ...more });

describeWith(VAULT, "a real Vault", () => {
  let vault;
  let roleId;
  let narrowToken;
  const open = (env, vaultMount = "secret") =>
    resolverFor({ VAULT_ADDR: vault.address, ...env }, { vaultMount });
  const asRoot = (reference, mount) => open({ VAULT_TOKEN: vault.token }, mount).resolve(reference);
  const newSecretId = async () =>
    (await vault.call("POST", "auth/approle/role/app/secret-id", {})).data.secret_id;

  beforeAll(async () => {
    vault = await startVault();
    const { call } = vault;
    await call("POST", "secret/data/app/web hook", {
      data: { hmac: "s3cret-two", pin: 1234, empty: "", deep: {} },
    });
    await call("POST", "secret/data/gone", { data: { key: "s3cret-gone" } });
    await call("DELETE", "secret/data/gone");
    await call("POST", "sys/mounts/team/old", { type: "kv", options: { version: "1" } });
    await call("POST", "team/old/app/db", { password: "s3cret-one" });
    const policy = ["secret/data/app/*", "team/old/app/*"].map(
      (path) => `path "${path}" {capabilities=["read"]}`,
    );
    await call("PUT", "sys/policies/acl/app", { policy: policy.join("\n") });
    narrowToken = (await call("POST", "auth/token/create", { policies: ["app"] })).auth.client_token;
    await call("POST", "sys/auth/approle", { type: "approle" });
    await call("POST", "auth/approle/role/app", {
      token_policies: "app",
      token_ttl: 600,
      secret_id_num_uses: 1,
    });
    roleId = (await call("GET", "auth/approle/role/app/role-id")).data.role_id;
  });
  afterAll(() => vault?.stop());

  it("reads both KV versions, with a root token or a narrow one", async () => {
    for (const VAULT_TOKEN of [vault.token, `${narrowToken}\n`]) {
      expect((await open({ VAULT_TOKEN }).resolve("vault://app/web hook/hmac")).value).toBe("s3cret-two");
      expect((await open({ VAULT_TOKEN }, "/team/old/").resolve("vault://app/db/password")).value).toBe(
        "s3cret-one",
      );
    }
    expect(await asRoot("vault://app/web hook/pin")).toEqual({ ok: true, value: "1234" });
  });

  it("logs in by AppRole once, and again when the lease ends", async () => {
    const resolver = open({ VAULT_ROLE_ID: roleId, VAULT_SECRET_ID: await newSecretId() });
    const read = () => resolver.resolve("vault://app/web hook/hmac");
    const results = [...(await Promise.all([read(), read()])), await read()];
    expect(results.map(({ value }) => value)).toEqual(Array(3).fill("s3cret-two"));
    vi.setSystemTime(Date.now() + 600_000);
    onTestFinished(() => vi.useRealTimers());
    // The secret id was good for one login, so a second one shows as a rejection.
    expect((await read()).message).toContain("rejected the AppRole login");
  });

  it.each([
    ["vault://absent/key", "secret", "no secret at secret/absent"],
    ["vault://absent/key", "team/old", "no secret at team/old/absent"],
    ["vault://gone/key", "secret", "is deleted"],
    ["vault://app/web hook/hmak", "secret", /has no "hmak".*hmac/],
    ["vault://app/web hook/constructor", "secret", 'has no "constructor"'],
    ["vault://app/web hook/empty", "secret", "is empty"],
    ["vault://app/web hook/deep", "secret", "as a string"],
    ["vault://data/app/web hook/hmac", "secret", "Leave it out of the reference"],
    ["vault://app/db/password", "nowhere", 'no secrets engine at "nowhere"'],
    ["vault://app//db/password", "secret", "no doubled or trailing slash"],
    ["vault://../sys/key", "secret", "no dot segment"],
    ["vault://app", "secret", "vault://PATH/FIELD"],
  ])("explains %s under %s", async (reference, mount, cause) => {
    const { message } = await asRoot(reference, mount);
    expect(message).toMatch(cause);
    expect(message).toContain(reference);
    expect(message).not.toMatch(/s3cret|root-/);
  });

  it("explains each bad credential without repeating it", async () => {
    for (const [env, reference, cause] of [
      [{}, "vault://app/x/y", "No Vault credential"],
      [{ VAULT_TOKEN: "s3cret-wrong" }, "vault://app/x/y", "invalid or has expired"],
      [{ VAULT_TOKEN: "s3cret\nwrong" }, "vault://app/x/y", "stray characters"],
      [{ VAULT_TOKEN: narrowToken }, "vault://other/key", 'grants "read" on secret/data/other'],
      [{ VAULT_TOKEN: narrowToken }, "vault://app/absent/key", "no secret at secret/app/absent"],
      [
        { VAULT_ROLE_ID: roleId, VAULT_SECRET_ID: "s3cret-wrong" },
        "vault://app/x/y",
        "rejected the AppRole login",
      ],
    ]) {
      const { message } = await open(env).resolve(reference);
      expect(message).toContain(cause);
      expect(message).not.toContain("s3cret");
    }
  });

  it("says when Vault is sealed", async () => {
    await vault.call("PUT", "sys/seal");
    expect((await asRoot("vault://app/web hook/hmac")).message).toContain("Vault is sealed");
  });
});

describe("what stands at VAULT_ADDR", () => {
  async function serve(handle) {
    const server = createServer(handle);
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    return `http://127.0.0.1:${server.address().port}`;
  }
  const read = (VAULT_ADDR, env = { VAULT_TOKEN: "t" }, more = {}) =>
    resolverFor({ VAULT_ADDR, ...env }, more).resolve("vault://a/b");

  it("has no default address", async () => {
    expect((await read(undefined)).message).toContain("VAULT_ADDR is not set");
    expect((await read("vault:8200")).message).toContain("VAULT_ADDR must be a URL");
  });

  it("sends no credential after a redirect to another origin", async () => {
    const elsewhere = vi.fn((_request, response) => response.end("{}"));
    const location = await serve(elsewhere);
    const address = await serve((_request, response) => response.writeHead(307, { location }).end());
    for (const env of [{ VAULT_TOKEN: "t" }, { VAULT_ROLE_ID: "r", VAULT_SECRET_ID: "s" }]) {
      expect((await read(address, env)).message).toContain(`redirected to ${location}`);
    }
    expect(elsewhere).not.toHaveBeenCalled();
  });

  it("keeps a path prefix and the namespace, and follows a redirect within the origin", async () => {
    const address = await serve(({ url, headers }, response) => {
      if (url === "/proxy/v1/secret/data/a") return response.writeHead(307, { location: "/moved" }).end();
      return response.end(
        JSON.stringify({ data: { data: { b: `${url} ${headers["x-vault-namespace"]}` } } }),
      );
    });
    const result = await read(`${address}/proxy`, { VAULT_TOKEN: "t", VAULT_NAMESPACE: "team" });
    expect(result.value).toBe("/moved team");
  });

  it("asks again after a passing refusal, and says so when it lasts", async () => {
    let statuses = [412, 503];
    const address = await serve((_request, response) => {
      const status = statuses.shift() ?? 200;
      const body = status === 200 ? { data: { data: { b: "s3cret" } } } : { errors: ["not yet"] };
      response.writeHead(status).end(JSON.stringify(body));
    });
    expect(await read(address)).toEqual({ ok: true, value: "s3cret" });
    statuses = [412, 412, 412];
    expect((await read(address)).message).toContain("Vault is not ready (HTTP 412");
  });

  it("explains silence, a dropped connection and a page that is not Vault's", async () => {
    expect((await read(await serve(() => {}), undefined, { deadlineMs: 50 })).message).toContain(
      "did not answer",
    );
    expect((await read(await serve((request) => request.destroy()))).message).toContain("cannot be reached");
    expect((await read(await serve((_request, response) => response.end("<p>")))).message).toContain(
      "Vault's JSON",
    );
  });
});
