import type { JsonObject } from "../protocol/json.ts";
import { renderArgv, renderEnv } from "./command-line.ts";
import { renderBody, renderHeaders, renderUrl } from "./http-request.ts";
import { keyArgument, upstreamArguments } from "./mcp-plan.ts";
import { IDEMPOTENCY_KEY, placeholderText, render, type Template } from "./template.ts";
import type { Tool } from "./tool.ts";

/** What a backend would be given for validated arguments. Secrets and per-call values stay placeholders. */
export function dryRun({ plan, specs, network }: Tool, args: JsonObject): JsonObject {
  switch (plan.backend) {
    case "command": {
      const paths = (templates: Template[]): string[] =>
        templates.map((template) => render(template, args)).filter((path) => path !== "");
      return {
        argv: renderArgv(plan, args),
        env: renderEnv(plan, specs, args),
        network,
        reads: paths(plan.reads),
        creates: paths(plan.creates),
      };
    }
    case "http": {
      // In JSON a placeholder is quoted as its value would be. Percent-encoding would only disguise it.
      const fill = plan.body?.encoding === "json" ? placeholderText : undefined;
      return {
        method: plan.method,
        url: renderUrl(plan, args),
        headers: { ...renderHeaders(plan, args), "idempotency-key": "{_idempotency_key}" },
        body: renderBody(plan, { arguments: args }, fill) ?? null,
      };
    }
    case "mcp":
      return {
        server: plan.server,
        tool: plan.tool,
        arguments: {
          ...upstreamArguments(plan, args, true),
          ...keyArgument(plan, placeholderText(IDEMPOTENCY_KEY)),
        },
      };
    case "callback":
      return { arguments: args };
  }
}

/** Which headers of the answer would be passed on, and how the call would be looked for after a doubt. */
export function answerHandling({ plan, output, confirm }: Tool, args: JsonObject): JsonObject {
  const key = placeholderText(IDEMPOTENCY_KEY);
  return {
    ...(plan.backend === "http" && output.envelope && { response_headers: plan.responseHeaders }),
    ...(confirm && {
      confirm: {
        tool: confirm.tool,
        arguments: confirm.argumentsFor(args, key),
        found_when: confirm.foundWhen(args, key),
      },
    }),
  };
}
