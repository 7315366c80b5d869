import { describeCredentials } from "../credentials/credential.ts";
import { examineProject } from "../project/load.ts";
import { type Diagnostic, formatDiagnostic } from "../protocol/diagnostic.ts";
import { visible } from "../system/visible.ts";
import { type CommonOptions, counted, printJson } from "./output.ts";

export async function check(options: CommonOptions): Promise<number> {
  const { project, agents, tools, diagnostics } = await examineProject({
    dir: options.project,
    env: process.env,
  });
  const ok = project !== undefined;
  const credentials = describeCredentials(project?.settings.credentials ?? {});
  if (options.json) printJson({ ok, agents, tools, credentials, problems: diagnostics });
  else {
    for (const diagnostic of diagnostics) console.log(visible(formatDiagnostic(diagnostic)));
    for (const { name, detail } of credentials) console.log(visible(`Credential ${name}: ${detail}.`));
    const found = (severity: Diagnostic["severity"]): string =>
      counted(diagnostics.filter((each) => each.severity === severity).length, severity);
    console.log(
      `${counted(agents.length, "agent")}, ${counted(tools.length, "tool")}: ${found("error")}, ${found("warning")}.`,
    );
  }
  return ok ? 0 : 1;
}
