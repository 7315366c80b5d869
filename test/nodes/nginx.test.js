import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Agent, request } from "undici";
import { expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { never, startModel, startService } from "../support/peers.js";
import { freePort } from "../support/postgres-server.js";
import { describeWith, findProgram } from "../support/programs.js";
import {
  createProject,
  httpTool,
  PERMIT_ALL,
  TOKEN,
  temporaryFolder,
  writeFiles,
} from "../support/project.js";
import { up } from "../support/sekisho.js";
import { SENDER_SECRET, signedDelivery } from "../support/senders.js";
import { until } from "../support/until.js";

const FOLDERS = ["/usr/sbin"];

/** Runs deploy/nginx.conf, with only its addresses and its certificate changed. */
async function startProxy([first, second]) {
  const dir = temporaryFolder();
  chmodSync(dir, 0o755);
  const subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"];
  const outputs = ["-keyout", "key.pem", "-out", "fullchain.pem"];
  execFileSync("openssl", ["req", "-x509", "-newkey", "ed25519", "-nodes", ...subject, ...outputs], {
    cwd: dir,
    stdio: "pipe",
  });
  const address = `127.0.0.1:${await freePort()}`;
  const site = readFileSync(new URL("../../deploy/nginx.conf", import.meta.url), "utf8")
    .replace("127.0.0.1:8081", new URL(first.url).host)
    .replace("# server 10.0.0.12:8081", `server ${new URL(second.url).host} backup`)
    .replace("listen 443", `listen ${address}`)
    .replaceAll("/etc/ssl/sekisho", dir);
  const scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (name) => `${name}_temp_path ${name};`,
  );
  writeFiles(dir, {
    "main.conf": `daemon off; pid pid; events {} http { access_log off; ${scratch.join(" ")}\n${site} }`,
  });
  const nginx = spawn(findProgram("nginx", FOLDERS), ["-p", dir, "-c", "main.conf", "-e", "error.log"], {
    stdio: "ignore",
  });
  const exited = once(nginx, "close");
  const dispatcher = new Agent({ connect: { ca: readFileSync(join(dir, "fullchain.pem")) } });
  onCleanup(() => {
    nginx.kill();
    return Promise.all([exited, dispatcher.destroy()]);
  });
  const post = async (path, { headers, body }) =>
    (await request(`https://${address}${path}`, { method: "POST", headers, body, dispatcher })).body.json();
  await until(() => post("/", {}).catch(() => false));
  return post;
}

describeWith(
  { nginx: "apt-get install nginx-light", openssl: "apt-get install openssl" },
  "behind deploy/nginx.conf",
  () => {
    test("signed bodies arrive whole, and a call whose node is killed is answered, not run again", async () => {
      const service = await startService(never);
      const model = await startModel(({ user }) =>
        user.startsWith("Charge") ? { calls: [{ name: "charge" }] } : { text: "Done." },
      );
      const project = await createProject({
        settings: {
          hooks: [{ path: "/hooks/orders", provider: "standard", secret: SENDER_SECRET, agent: "clerk" }],
        },
        files: { ...httpTool("charge", service.url), "policies/main.cedar": PERMIT_ALL },
      });
      const nodes = await Promise.all([up(project, { env: model.env }), up(project, { env: model.env })]);
      const post = await startProxy(nodes);
      const deliver = (bytes) =>
        post("/hooks/orders", signedDelivery("standard", { text: "x".repeat(bytes) }));
      expect([(await deliver(1_500_000)).status, (await deliver(5_500_000)).code]).toEqual([
        "accepted",
        "payload_too_large",
      ]);

      const headers = {
        authorization: `Bearer ${TOKEN}`,
        "content-type": "application/json",
        "idempotency-key": randomUUID(),
      };
      const reply = post("/webhook", { headers, body: '{"prompt": "Charge"}' });
      await until(() => service.requests.length);
      await nodes[0].kill();
      expect(await reply).toMatchObject({
        code: expect.stringMatching(/^(in_progress|unresolved)$/),
        effects: "unknown",
      });
      expect(service.requests).toHaveLength(1);
    });
  },
  FOLDERS,
);
