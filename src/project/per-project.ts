import { onceEach } from "../system/once-each.ts";
import type { Project } from "./project.ts";

/** Makes something once for each project, so that what is made from one follows a reload. */
export const perProject: <Made>(make: (project: Project) => Made) => (project: Project) => Made = onceEach;
