/** Each may do all that the one before it may. A role of any other name is only for policies. */
export const ROLES = ["viewer", "approver", "admin"] as const;
export type Role = (typeof ROLES)[number];

/** A person, or a program that acts as one, as far as that has been verified. */
export interface Operator {
  name: string;
  roles: string[];
  email?: string;
  slack?: string;
}

/** Whoever holds `[api] token`. */
export const API_TOKEN_OPERATOR: Operator = { name: "api-token", roles: ["admin"] };

export function hasRole({ roles }: Pick<Operator, "roles">, least: Role): boolean {
  return ROLES.slice(ROLES.indexOf(least)).some((role) => roles.includes(role));
}
