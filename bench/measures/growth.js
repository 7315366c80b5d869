// How cost grows with the size of a project, and with the length of a conversation.
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { driveRuns, interleave } from "../load.js";
import { writeProject } from "../project.js";
import { atMost, plain } from "../report.js";
import { startSekisho } from "../systems.js";

const AGENTS = 5;

/** The usual project, with `count` more tools that each have a permit of their own, and five agents. */
export function writeLargeProject(servicesUrl, count) {
  const dir = writeProject(servicesUrl);
  for (let n = 1; n < AGENTS; n++)
    writeFileSync(join(dir, `agents/other${n}.symbi`), `agent other${n}(body: JSON) -> String {}\n`);
  const permits = [];
  for (let n = 0; n < count; n++) {
    writeFileSync(
      join(dir, `tools/tool${n}.clad.toml`),
      `[tool]\nname = "tool${n}"\nversion = "1.0.0"\ndescription = "One of many."
[args]\namount = { type = "integer", required = true }
[http]\nmethod = "POST"\nurl = "${servicesUrl}/tool${n}/{amount}"`,
    );
    permits.push(`permit (principal != Agent::"clerk", action == Action::"tool_call::tool${n}", resource)`.replace(' != Agent::"clerk"', "") +
      ` when { principal != Agent::"clerk" && context.invocation.arguments.amount < ${100 + n} };`);
  }
  writeFileSync(join(dir, "policies/many.cedar"), permits.join("\n"));
  return dir;
}
