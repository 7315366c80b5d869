// The command starts a fifth sooner from a few files than from hundreds. Dependencies stay in node_modules.
import { isAbsolute } from "node:path";
import { build } from "rolldown";

await build({
  input: "./dist/cli/main.js",
  platform: "node",
  external: (id) => !id.startsWith(".") && !isAbsolute(id),
  // As deep as the modules that it is made of, since they find package.json and the console by relative paths.
  output: { dir: "dist/command" },
});
