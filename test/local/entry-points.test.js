import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

/** Each of these stays supported, so adding one is a decision. */
const EXPORTS = {
  index: `ExactNumber HttpInputConfig HttpInputOptions Json JsonObject Logger ModelFailure ModelOutcome ModelReply
    ModelRequest Provider SecretStore Server ToolCallback ToolError ToolErrorOptions startHttpInput`,
  "client/index": `AgentTool CallOptions Client ClientOptions Completed Effects EventOptions ExactNumber FieldError Json
    JsonObject Outcome Problem RunEvent Submission ToolOptions ToolResult createClient`,
  "testing/index": `Conversation ErrorMock ErrorMockOptions MockRequest MockStep ModelCall ModelScript ModelServer
    ModelServerOptions ModelStep RecordedRequest startErrorMock startModelServer`,
};

const declarationsIn = (file) => readFileSync(file, "utf8").replace(/\/\*[\s\S]*?\*\//g, "");

/** The declaration files and packages that a user's compiler reads for `file`. */
function reachedFrom(file, reached = new Set()) {
  if (reached.has(file)) return reached;
  reached.add(file);
  for (const [, target] of declarationsIn(file).matchAll(/(?:from |import\()"([^"]+)"/g)) {
    if (target.startsWith("."))
      reachedFrom(join(dirname(file), target.replace(/\.[jt]s$/, ".d.ts")), reached);
    else reached.add(target);
  }
  return reached;
}

test.each(Object.keys(EXPORTS))("%s exports only its public names", (entry) => {
  const names = declarationsIn(`dist/${entry}.d.ts`).matchAll(
    /^export (?:type )?\{([^}]+)\}|^export (?:declare )?\w+ (\w+)/gm,
  );
  const exported = [...names].flatMap(([, list, name]) => name ?? list.match(/\b(?!type\b)\w+/g));
  expect(exported.sort()).toEqual(EXPORTS[entry].split(/\s+/));
});

test.each(Object.keys(EXPORTS))("the types of %s reach none of the server's inner parts", (entry) => {
  const allowed =
    /^(zod|dist\/(index|project\/settings|providers\/provider|secrets\/resolve[rd]|system\/logger|(client|testing|problems|protocol)\/.*)\.d\.ts)$/;
  expect([...reachedFrom(`dist/${entry}.d.ts`)].filter((name) => !allowed.test(name))).toEqual([]);
});
