// npm run bench [-- peers size ...] [--rounds 7] [--seconds 4] [--soak-seconds 300]
import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { burst } from "./measures/burst.js";
import { developing } from "./measures/developing.js";
import { gateway } from "./measures/gateway.js";
import { largeProject, longConversation } from "./measures/growth.js";
import { heavy } from "./measures/heavy.js";
import { mcp } from "./measures/mcp.js";
import { peers } from "./measures/peers.js";
import { search } from "./measures/search.js";
import { size } from "./measures/size.js";
import { soak } from "./measures/soak.js";
import { startup } from "./measures/startup.js";
import { stored } from "./measures/stored.js";
import { streams, thread } from "./measures/threads.js";
import { endAll } from "./processes.js";
import { table } from "./report.js";
import { startServices } from "./systems.js";

const MEASURES = {
  peers,
  size,
  startup,
  developing,
  project: largeProject,
  turns: longConversation,
  mcp,
  gateway,
  burst,
  heavy,
  search,
  stored,
  streams,
  thread,
  soak,
};
const number = (value) => ({ type: "string", default: String(value) });
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: number(7), seconds: number(4), "soak-seconds": number(300) },
});
const options = {
  rounds: Number(values.rounds),
  seconds: Number(values.seconds),
  soakSeconds: Number(values["soak-seconds"]),
};
const chosen = positionals.length > 0 ? positionals : Object.keys(MEASURES);
if (
  !chosen.every((name) => Object.hasOwn(MEASURES, name)) ||
  !Object.values(options).every((value) => value > 0)
) {
  console.error(`Choose among ${Object.keys(MEASURES).join(", ")}, and give each flag a number above zero.`);
  process.exit(1);
}

process.once("SIGINT", () => endAll().then(() => process.exit(130)));
const rows = [];
for (const name of chosen) {
  console.error(name);
  try {
    rows.push(...(await MEASURES[name](await startServices(), options)));
  } finally {
    await endAll();
  }
}
console.log(
  `Node ${process.version}, ${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB\n`,
);
console.log(table(rows));
process.exitCode = rows.some(({ isMet }) => isMet === false) ? 1 : 0;
