import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { hasRole, type Operator, type Role } from "../../../src/protocol/roles.ts";

/** Who is signed in, as the server last said. */
export const SignedIn = createContext<Operator>({ name: "", roles: [] });

export function useOperator(): Operator {
  return useContext(SignedIn);
}

/** This decides only what is offered. The server checks every request. */
export function useRole(least: Role): boolean {
  return hasRole(useOperator(), least);
}
