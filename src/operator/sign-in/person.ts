import type { Credentials } from "../../project/project.ts";
import type { Operator } from "../../protocol/roles.ts";

/** What a provider has vouched for. */
export interface Person {
  email: string;
  groups: string[];
}

/** It may become a name in the record, so it has nothing invisible, and cannot pass for `cli:ada` or `bo (ada)`. */
const EMAIL = /^[^@\s\p{C}:()]{1,64}@[^@\s\p{C}:()]{1,255}$/u;

/** Undefined unless the claims hold an email that the provider has verified. */
export function personIn({ email, email_verified, groups }: Record<string, unknown>): Person | undefined {
  if (email_verified !== true || typeof email !== "string" || !EMAIL.test(email)) return undefined;
  return {
    // Only ASCII: lowering the Kelvin sign would turn one person's address into another's.
    email: email.replace(/[A-Z]/g, (letter) => letter.toLowerCase()),
    groups: [groups].flat().filter((group) => typeof group === "string"),
  };
}

/** Who these settings say that a person is. Undefined where they give the person no role. */
export function operatorFor(
  { operators, oidc }: Credentials,
  { email, groups }: Person,
): Operator | undefined {
  const named = operators.find(({ operator }) => operator.email === email)?.operator;
  const granted = Object.entries(oidc?.roles ?? {}).flatMap(([group, roles]) =>
    groups.includes(group) ? roles : [],
  );
  const roles = [...new Set([...(named?.roles ?? []), ...granted])];
  return roles.length > 0 ? { name: email, email, ...named, roles } : undefined;
}
