import type { Project } from "./project.ts";

/** Makes something once for each project, so that what is made from one follows a reload. */
export function perProject<Made>(make: (project: Project) => Made): (project: Project) => Made {
  const made = new WeakMap<Project, Made>();
  return (project) => {
    if (!made.has(project)) made.set(project, make(project));
    return made.get(project) as Made;
  };
}
