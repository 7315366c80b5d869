import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Agent, request } from "undici";
import { expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { namesOf, openEvents } from "../support/events.js";
import { latch, never, startModel, startService } from "../support/peers.js";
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
  return Object.assign(post, {
    events: (key, headers) => openEvents(`https://${address}`, key, { headers, dispatcher }),
  });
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

    test("a delivery that a stopping node turns away goes to the next, and a 503 takes no node out of service", async () => {
      const model = await startModel([{ text: "Done." }]);
      const hooks = [{ path: "/hooks/github", provider: "github", secret: SENDER_SECRET }];
      const project = await createProject({ settings: { hooks } });
      const [leaving, staying] = await Promise.all([1, 2].map(() => up(project, { env: model.env })));
      let sent = 0;
      const deliver = async (post) =>
        (await post("/hooks/github", signedDelivery("github", { n: ++sent }))).status;

      // A real node answers 503 only for a moment, which a test cannot be sure to hit.
      const draining = await startService(() => ({ status: 503 }));
      const pastDraining = await startProxy([draining, staying]);
      const before = draining.requests.length;
      expect([await deliver(pastDraining), await deliver(pastDraining)]).toEqual(["accepted", "accepted"]);
      expect(draining.requests.length - before).toBe(2);

      const post = await startProxy([leaving, staying]);
      let hasStopped = false;
      const stopped = leaving.stop().then(() => {
        hasStopped = true;
      });
      // A delivery whose first answer was lost with its connection is a duplicate on the next node.
      while (!hasStopped) expect(await deliver(post)).toMatch(/^(accepted|duplicate)$/);
      await stopped;
    });

    test("events arrive as they happen, and resume with no gap or repeat once their node is killed", async () => {
      const service = await startService();
      const answer = latch();
      const model = await startModel(({ turn }) =>
        turn === 0 ? { calls: [{ name: "charge" }] } : answer.opened,
      );
      const project = await createProject({
        settings: { store: { lease_seconds: 3 } },
        files: { ...httpTool("charge", service.url), "policies/main.cedar": PERMIT_ALL },
      });
      // The run starts before the second node does, so the kill takes both it and its stream.
      const first = await up(project, { env: model.env });
      const { key } = await first.call({ prompt: "Charge" }, { detached: true });
      await until(() => model.requests.length === 2);
      const proxy = await startProxy([first, await up(project, { env: model.env })]);
      const cut = await proxy.events(key);
      await until(() => cut.events.length === 4);
      await first.kill();
      await cut.ended;
      const resumed = await proxy.events(key, { "last-event-id": "4" });
      answer.open({ text: "Done." });
      const events = [...cut.events, ...(await resumed.ended)];
      expect(namesOf(events)).toEqual([
        "queued",
        "started",
        "model",
        "tool charge success",
        "model",
        "settled",
      ]);
      expect(events.map(({ id }) => id)).toEqual([1, 2, 3, 4, 5, 6]);
      expect([events.at(-1).data.response, service.requests.length]).toEqual(["Done.", 1]);
    });
  },
  FOLDERS,
);
