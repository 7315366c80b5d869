import type { ComponentChildren } from "preact";
import type { Tone } from "../../ui/badge.tsx";
import type { IconName } from "../../ui/icon.tsx";

/** One entry of a run's timeline. */
export interface Step {
  icon: IconName;
  tone?: Tone;
  title: ComponentChildren;
  aside?: ComponentChildren;
  body?: ComponentChildren;
}
