// Apart from the schemas, so that the command's help can list them without loading a validator.
export const INVOCATION_STATES = [
  "queued",
  "running",
  "parked",
  "completed",
  "failed",
  "unresolved",
  "reconciled",
] as const;
export const APPROVAL_STATES = ["pending", "approved", "denied", "expired", "cancelled"] as const;
