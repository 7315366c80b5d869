import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { onCleanup } from "./cleanup.js";
import { temporaryFolder } from "./project.js";

/** A private CA. `issue` gives a server's key and certificate for one alternative name. */
export function createAuthority(name) {
  const dir = temporaryFolder();
  const certify = (file, subject, ...more) => {
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split(" ");
    const outputs = ["-keyout", `${file}.key`, "-out", `${file}.pem`];
    execFileSync("openssl", [...request, "-subj", `/CN=${subject}`, ...outputs, ...more], {
      cwd: dir,
      stdio: "pipe",
    });
    return { key: readFileSync(join(dir, `${file}.key`)), cert: readFileSync(join(dir, `${file}.pem`)) };
  };
  certify("ca", name);
  const issue = (altName) =>
    certify("leaf", "server", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", `subjectAltName=${altName}`);
  return { file: join(dir, "ca.pem"), issue };
}

/** Puts TLS in front of the plain server at `url`. Gives the URL to call instead. */
export async function behindTls(url, identity, host = "127.0.0.1") {
  const { port, pathname } = new URL(url);
  const server = createServer(identity, (socket) => {
    onCleanup(() => socket.destroy());
    pipeline(socket, connect(Number(port), "127.0.0.1"), socket, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => void server.close());
  return `https://${host}:${server.address().port}${pathname}`;
}
