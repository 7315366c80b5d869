import { describeCredentials } from "../credentials/credential.ts";
import { examineProject } from "../project/load.ts";
import { type Diagnostic, formatDiagnostic } from "../protocol/diagnostic.ts";
import { visible } from "../system/visible.ts";
import { checkProvidersLive, printLiveReport } from "./check-live.ts";
import { type CommonOptions, counted, printJson } from "./output.ts";

export async function check(options: CommonOptions & { live?: boolean }): Promise<number> {
  const { project, agents, tools, diagnostics } = await examineProject({
    dir: options.project,
    env: process.env,
  });
  const credentials = describeCredentials(project?.settings.credentials ?? {});
  if (!options.json) {
    for (const diagnostic of diagnostics) console.log(visible(formatDiagnostic(diagnostic)));
    for (const { name, detail } of credentials) console.log(visible(`Credential ${name}: ${detail}.`));
    const found = (severity: Diagnostic["severity"]): string =>
      counted(diagnostics.filter((each) => each.severity === severity).length, severity);
    console.log(
      `${counted(agents.length, "agent")}, ${counted(tools.length, "tool")}: ${found("error")}, ${found("warning")}.`,
    );
  }
  const live = options.live && project ? await checkProvidersLive(project) : undefined;
  const ok = project !== undefined && (live ?? []).every((report) => report.ok);
  if (options.json) printJson({ ok, agents, tools, credentials, problems: diagnostics, live });
  else for (const report of live ?? []) printLiveReport(report);
  return ok ? 0 : 1;
}
