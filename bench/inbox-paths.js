/** What the inbox asks of the whole store. A search that finds nothing is the costly one: it reads every approval that waits. */
export const INBOX_PATHS = [
  "inbox",
  "inbox?limit=5",
  "inbox/approvals",
  "inbox/approvals?agent=absent",
  "inbox/approvals?q=refund",
  "inbox/approvals?q=absent",
  "inbox/runs?list=failed",
  "inbox/runs?list=failed&reason=absent",
  "inbox/runs?list=unresolved",
  "inbox/runs?list=approved_then_failed",
  "inbox/runs?list=approved_then_failed&agent=absent",
];
