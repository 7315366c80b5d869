// Fails when an import points up or sideways in the layers of docs/architecture.md.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";

const LAYERS = [
  ["cli"],
  ["index.ts"],
  ["server.ts"],
  ["runtime.ts"],
  ["rehearsal"],
  ["ingress", "operator", "testing"],
  ["http", "mcp", "openapi"],
  ["admin", "import", "exposure"],
  ["admission", "outbox"],
  ["lifecycle", "tracing"],
  ["run"],
  ["tools"],
  ["gate"],
  ["project"],
  ["policy"],
  ["store"],
  ["journal"],
  ["dsl", "toolclad", "providers", "senders", "credentials"],
  ["sandbox", "secrets"],
  ["egress"],
  ["client"],
  ["system"],
  ["problems"],
  ["protocol"],
];
const PORTABLE = { protocol: [], problems: ["protocol"], client: ["problems", "protocol"] };
const CONSOLE_MAY_IMPORT = ["client", "protocol", "problems"];

const depthOf = (part) => LAYERS.findIndex((layer) => layer.includes(part));
const partOf = (path) => relative("src", path).split(sep)[0];

function* importsUnder(folder) {
  for (const name of readdirSync(folder, { recursive: true })) {
    if (!/\.tsx?$/.test(name)) continue;
    const file = join(folder, name);
    for (const match of readFileSync(file, "utf8").matchAll(/(?:\bfrom |\bimport\(|^import )"([^"\s]+)"/gm)) {
      yield { file, target: match[1] };
    }
  }
}

function sourceFault({ file, target }) {
  const from = partOf(file);
  if (depthOf(from) < 0) return `${from} is in no layer`;
  if (!target.startsWith(".")) {
    return from in PORTABLE && target.startsWith("node:") ? `${from} must run in browsers too` : undefined;
  }
  const to = partOf(join(dirname(file), target));
  if (to === from) return undefined;
  const allowed = from in PORTABLE ? PORTABLE[from].includes(to) : depthOf(to) > depthOf(from);
  return allowed ? undefined : `${from} may not import ${to}`;
}

function consoleFault({ file, target }) {
  if (!target.startsWith(".")) return undefined;
  const to = partOf(join(dirname(file), target));
  return to === ".." || CONSOLE_MAY_IMPORT.includes(to) ? undefined : `the console may not import ${to}`;
}

for (const [folder, faultOf] of [
  ["src", sourceFault],
  ["console", consoleFault],
]) {
  for (const found of importsUnder(folder)) {
    const fault = faultOf(found);
    if (!fault) continue;
    console.error(`${found.file}: ${found.target}: ${fault}`);
    process.exitCode = 1;
  }
}

// Every server has the store's thread, and a library costs its memory again in each thread that loads it.
const inStoreThread = new Set([join("src", "store", "sqlite", "worker.ts")]);
for (const file of inStoreThread) {
  for (const [, target] of readFileSync(file, "utf8").matchAll(/^import (?!type )[^;]*"([^"]+)";/gm)) {
    if (target.startsWith(".")) inStoreThread.add(join(dirname(file), target));
    else if (!target.startsWith("node:")) {
      console.error(`${file}: ${target}: the store's thread would load this library`);
      process.exitCode = 1;
    }
  }
}

// A pool's thread finds a function by a name such as "run/user-message#writeMessage".
for (const name of readdirSync("src", { recursive: true }).filter((each) => each.endsWith(".ts"))) {
  const source = readFileSync(join("src", name), "utf8");
  for (const [text, path, member] of source.matchAll(/"([a-z-]+\/[a-z/-]+)#(\w+)"/g)) {
    const file = join("src", `${path}.ts`);
    const exported = new RegExp(`^export (const|(async )?function) ${member}\\b`, "m");
    if (existsSync(file) && exported.test(readFileSync(file, "utf8"))) continue;
    console.error(`src/${name}: ${text}: ${file} exports no ${member}`);
    process.exitCode = 1;
  }
}
