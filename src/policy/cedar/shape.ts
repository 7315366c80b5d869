import type { ArgumentKind, ToolContract } from "../../toolclad/tool.ts";
import { isRecordShape, type RecordShape, type Shape } from "../../toolclad/value-shape.ts";

export type { RecordShape, Shape };

export interface Fact {
  name: string;
  type: ArgumentKind;
  optional: boolean;
}

const RESOLVED: Record<ToolContract["backend"], Record<string, Shape>> = {
  command: { argv: { items: "string" } },
  http: { http_method: "string", http_url: "string" },
  mcp: { mcp_server: "string", mcp_tool: "string" },
  callback: {},
};

export function recordOf(members: Record<string, Shape>, optional: string[] = []): RecordShape {
  return new Map(
    Object.entries(members).map(([name, shape]) => [name, { shape, optional: optional.includes(name) }]),
  );
}

export function stringsNamed(...names: string[]): Record<string, Shape> {
  return Object.fromEntries(names.map((name) => [name, "string"]));
}

/** Undefined where no value can have this path. */
export function shapeAt(shape: Shape | undefined, path: readonly string[]): Shape | undefined {
  return path.reduce((outer, name) => {
    if (!isRecordShape(outer)) return outer === "untyped" ? outer : undefined;
    return outer.get(name)?.shape ?? (outer.open ? "untyped" : undefined);
  }, shape);
}

/** Several hooks may declare one fact. It needs `has` if any of them makes it optional. */
export function eventShape(facts: readonly Fact[]): RecordShape {
  const event = new Map<string, { shape: Shape; optional: boolean }>();
  for (const { name, type, optional } of facts) {
    event.set(name, { shape: type, optional: optional || event.get(name)?.optional === true });
  }
  return event;
}

/** The shape of `CedarContext` for a call of `tool`, or for publishing and responding. */
export function contextShape(event: RecordShape, tool?: ToolContract): RecordShape {
  const common = {
    has_human_approval: "boolean",
    caller: "string",
    event,
    labels: { items: "string" },
  } as const;
  if (!tool) return recordOf(common);
  const integers = tool.arguments.filter(({ kind }) => kind === "integer");
  const totals = recordOf(Object.fromEntries(integers.map(({ name }) => [name, "integer"])));
  const invocation = recordOf({
    ...stringsNamed("fingerprint", "action", "source_policy"),
    arguments: new Map(
      tool.arguments.map(({ name, kind, always }) => [name, { shape: kind, optional: !always }]),
    ),
    contract: recordOf({
      ...stringsNamed(
        "name",
        "version",
        "digest",
        "action_type",
        "action_id",
        "resource_type",
        "resource_id",
      ),
      requires_approval: "boolean",
    }),
    resolved: recordOf(RESOLVED[tool.backend]),
  });
  const tally = recordOf({ calls: "integer", totals });
  return recordOf({ ...common, approved_fingerprint: "string", run: tally, day: tally, invocation }, [
    "approved_fingerprint",
  ]);
}
