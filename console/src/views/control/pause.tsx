import type { VNode } from "preact";
import type { Pause, PauseState } from "../../../../src/protocol/operator-status.ts";
import { useRole } from "../../api/operator.ts";
import { useAction } from "../../api/use-action.ts";
import { useAgents } from "../../api/use-agents.ts";
import { closeDialog, openDialog } from "../../shell/dialogs.tsx";
import { announce } from "../../shell/notice.tsx";
import { Confirm } from "../../ui/dialog.tsx";
import { Text } from "../../ui/text.tsx";
import { Time } from "../../ui/time.tsx";

const SWITCHES = {
  pause: {
    verb: "Pause",
    done: "Paused",
    tone: "danger",
    sequel:
      "Its detached runs stop before their next model or tool call, and new ones wait in the queue. Its waiting calls are cancelled, and new ones are refused. A write under way finishes first.",
  },
  resume: {
    verb: "Resume",
    done: "Resumed",
    tone: "primary",
    sequel: "Its queued and parked runs go on at once, and it takes waiting calls again.",
  },
} as const;

type Switch = keyof typeof SWITCHES;

/** Says why runs stand still: a note for each paused agent, or only for `agent`. */
export function PausedAgents({ agent }: { agent?: string }): VNode {
  const agents = (useAgents().value ?? []).filter(({ name }) => !agent || name === agent);
  return (
    <>{agents.map(({ name, paused }) => paused && <PauseNote key={name} agent={name} pause={paused} />)}</>
  );
}

export function PauseNote({ agent, pause }: { agent: string; pause: Pause }): VNode {
  return (
    <div class="note heading warn">
      <div>
        <strong>
          <Text>{agent}</Text> is paused
        </strong>
        <p>
          Paused by <Text>{pause.by}</Text>, <Time at={pause.at} />. Its runs stand still until it is resumed,
          even those whose calls are approved.
        </p>
      </div>
      <PauseButton agent={agent} to="resume" />
    </div>
  );
}

export function PauseButton({ agent, to }: { agent: string; to: Switch }): VNode | null {
  if (!useRole("admin")) return null;
  return (
    <button type="button" class="button" onClick={() => openDialog(<ConfirmSwitch agent={agent} to={to} />)}>
      {SWITCHES[to].verb}…
    </button>
  );
}

function ConfirmSwitch({ agent, to }: { agent: string; to: Switch }): VNode {
  const { verb, done, tone, sequel } = SWITCHES[to];
  const action = useAction<PauseState>();
  const act = async (): Promise<void> => {
    if (!(await action.send(`agents/${encodeURIComponent(agent)}/${to}`, {}))) return;
    announce(`${done} ${agent}.`);
    closeDialog();
  };
  return (
    <Confirm
      title={`${verb} ${agent}?`}
      verb={`${verb} the agent`}
      tone={tone}
      action={action}
      onConfirm={act}
      onClose={closeDialog}
    >
      <p>{sequel}</p>
    </Confirm>
  );
}
