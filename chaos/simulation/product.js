// The built code that is simulated, which may be a copy with a bug planted in it.
import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { MODEL } from "./model.js";
import { writeProject } from "./project.js";

const MODULES = [
  "admin/decide",
  "admin/inspect",
  "admin/pause",
  "admin/reload",
  "admission/calls",
  "admission/cancel",
  "admission/mcp-calls",
  "ingress/hooks",
  "outbox/outbox",
  "project/load",
  "protocol/ids",
  "protocol/states",
  "runtime",
  "secrets/growing-redactor",
  "store/operations",
  "store/sqlite/database",
  "store/store",
];

/** Reading a key would be most of what starting a node costs, and every node reads the same one. */
function readEachKeyOnce() {
  const once = (read, nameOf) => {
    const known = new Map();
    return (given) => {
      const name = nameOf(given);
      if (!known.has(name)) known.set(name, read(given));
      return known.get(name);
    };
  };
  for (const name of ["createPrivateKey", "createPublicKey"]) {
    const create = crypto[name];
    const read = (given) => {
      const key = create(given);
      return Object.assign(key, { export: once(key.export.bind(key), JSON.stringify) });
    };
    crypto[name] = once(read, (given) => given.key?.toString("hex") ?? given);
  }
  syncBuiltinESMExports();
}

/** Gives the exports of those modules, and the project's two `versions`, which are written into `dir`. */
export async function loadProduct(dist, dir) {
  readEachKeyOnce();
  const modules = MODULES.map((name) => import(pathToFileURL(join(dist, `${name}.js`))));
  const product = Object.assign({}, ...(await Promise.all(modules)));
  const stateDir = join(dir, "state");
  const versions = {};
  for (const version of ["lenient", "strict"]) {
    const folder = join(dir, version);
    writeProject(folder, version);
    versions[version] = await product.loadProject({ dir: folder, stateDir, env: {}, provider: MODEL });
  }
  return { ...product, versions, stateDir };
}
