import type { VNode } from "preact";
import type { Exposure as ProjectExposure, RouteExposure } from "../../../src/protocol/exposure.ts";
import { describeBinding, listed } from "../../../src/protocol/exposure-text.ts";
import type { AgentSummary } from "../../../src/protocol/operator-status.ts";
import { useAgents } from "../api/use-agents.ts";
import { useLive } from "../api/use-live.ts";
import { linkTo } from "../route.ts";
import { Badge, State } from "../ui/badge.tsx";
import { Fact } from "../ui/facts.tsx";
import { Heading } from "../ui/heading.tsx";
import { Empty, Loaded } from "../ui/loaded.tsx";
import { Text } from "../ui/text.tsx";
import { PauseButton, PauseNote } from "./control/pause.tsx";
import { ReloadButton } from "./control/reload.tsx";
import { ApprovalBadge, Exposure } from "./exposure.tsx";

type Warning = AgentSummary["warnings"][number];

const identityOf = ({ file, line, message }: Warning): string => `${file}:${line}:${message}`;

export function AgentsView(): VNode {
  const agents = useAgents();
  const exposure = useLive<ProjectExposure>("exposure", () => 5000);
  return (
    <>
      <Heading title="Agents" lead="As this server last loaded them.">
        <ReloadButton />
      </Heading>
      <Loaded live={agents.value && exposure.trouble ? { ...agents, trouble: exposure.trouble } : agents}>
        {(all) => <Agents agents={all} exposure={exposure.value} />}
      </Loaded>
    </>
  );
}

function Agents({ agents, exposure }: { agents: AgentSummary[]; exposure?: ProjectExposure }): VNode {
  const [first] = agents;
  if (!first) {
    return (
      <Empty icon="person" title="No agents">
        Add a <code>.symbi</code> file to <code>agents/</code>, and reload.
      </Empty>
    );
  }
  // A warning about the whole project comes with every agent, and is shown once.
  const eachAgents = agents.map(({ warnings }) => new Set(warnings.map(identityOf)));
  const isShared = (warning: Warning): boolean =>
    agents.length > 1 && eachAgents.every((known) => known.has(identityOf(warning)));
  const shared = first.warnings.filter(isShared);
  return (
    <>
      {shared.length > 0 && (
        <div class="card padded">
          <Warnings title="Warnings and notes for every agent" warnings={shared} />
        </div>
      )}
      {agents.map((agent) => (
        <Agent
          key={agent.id}
          agent={agent}
          warnings={agent.warnings.filter((each) => !isShared(each))}
          routes={exposure?.agents.find((each) => each.agent === agent.name)?.routes}
        />
      ))}
    </>
  );
}

interface AgentProps {
  agent: AgentSummary;
  warnings: Warning[];
  routes?: RouteExposure[];
}

function Agent({ agent, warnings, routes }: AgentProps): VNode {
  return (
    <article class="card padded stack" aria-label={agent.name}>
      <div class="heading">
        <h2>
          <Text>{agent.name}</Text>
        </h2>
        <div class="heading">
          <a href={linkTo("runs", { agent: agent.name })} data-item>
            Show its runs
          </a>
          {!agent.paused && <PauseButton agent={agent.name} to="pause" />}
        </div>
      </div>
      {agent.paused && <PauseNote agent={agent.name} pause={agent.paused} />}
      {agent.refusal && (
        <div class="note bad">
          <strong>This agent may not run</strong>
          <p>
            <Text>{agent.refusal}</Text>
          </p>
        </div>
      )}
      <dl class="facts across">
        <Fact name="File">
          <Text>{agent.file}</Text>
        </Fact>
        <Fact name="Mode">{agent.mode}</Fact>
        {agent.mode !== "gateway" && <Fact name="Model">{agent.model ?? "No provider"}</Fact>}
        {agent.providers.length > 0 && (
          <Fact name="Providers">
            <Text>{agent.providers.join(", then ")}</Text>
          </Fact>
        )}
        <Fact name="Sandbox">{agent.sandbox}</Fact>
      </dl>
      <div class="agent-parts">
        <Routes {...agent} />
        <Tools {...agent} />
      </div>
      {routes && routes.length > 0 && <Exposure routes={routes} />}
      {warnings.length > 0 && <Warnings title="Warnings and notes from loading" warnings={warnings} />}
    </article>
  );
}

function Routes({ routes, mode }: Pick<AgentSummary, "routes" | "mode">): VNode {
  return (
    <section>
      <h3>Routes</h3>
      <ul class="entries">
        {routes.length === 0 && (
          <li class="hint">
            {mode === "gateway" ? (
              <p>None. No caller may use it.</p>
            ) : (
              <p>
                None. Only <code>sekisho run</code> starts it.
              </p>
            )}
          </li>
        )}
        {routes.map(({ route, detail, enabled, filter, ignore }) => (
          <li>
            <a href={linkTo("runs", { route })}>
              <Text>{route}</Text>
            </a>
            {!enabled && <Badge tone="plain">disabled</Badge>}
            {[
              detail,
              ...filter.map((test) => `Only where ${test}`),
              ...ignore.map((test) => `Not where ${test}`),
            ].map((line) => (
              <p class="hint">
                <Text>{line}</Text>
              </p>
            ))}
          </li>
        ))}
      </ul>
    </section>
  );
}

function Tools({
  tools,
  topics,
  refused_tools,
}: Pick<AgentSummary, "tools" | "topics" | "refused_tools">): VNode {
  return (
    <section>
      <h3>{topics.length > 0 ? "Tools and topics" : "Tools"}</h3>
      <ul class="entries">
        {tools.length + topics.length === 0 && <li class="hint">None.</li>}
        {tools.map((tool) => (
          <li>
            <code>{tool.name}</code>
            <span class="hint">
              {tool.backend} · {tool.effect} · {tool.risk_tier} risk
            </span>
            {tool.approval !== "never" && <ApprovalBadge need={tool.approval} />}
            <p class="hint">
              <Text>{tool.description}</Text>
            </p>
            {tool.credentials.map(({ name, detail }) => (
              <p class="hint">
                Credential <code>{name}</code>: <Text>{detail}</Text>
              </p>
            ))}
            {Object.entries(tool.bound).map(([name, binding]) => (
              <p class="hint">
                <code>{name}</code> is <Text>{describeBinding(binding)}</Text>
              </p>
            ))}
          </li>
        ))}
        {topics.map(({ name, approval }) => (
          <li>
            <code>
              <Text>{`topic://${name}`}</Text>
            </code>
            {approval !== "never" && <ApprovalBadge need={approval} />}
          </li>
        ))}
        {refused_tools.length > 0 && (
          <li class="hint">
            <p>
              The gate refuses every call of <Text>{listed(refused_tools)}</Text>.
            </p>
          </li>
        )}
      </ul>
    </section>
  );
}

function Warnings({ title, warnings }: { title: string; warnings: Warning[] }): VNode {
  return (
    <section>
      <h3>{title}</h3>
      <ul class="entries">
        {warnings.map(({ file, line, severity, code, message }) => (
          <li>
            <State of={severity} />
            <code>
              <Text>{`${file}:${line}`}</Text>
            </code>
            <span class="hint">{code}</span>
            <p>
              <Text>{message}</Text>
            </p>
          </li>
        ))}
      </ul>
    </section>
  );
}
