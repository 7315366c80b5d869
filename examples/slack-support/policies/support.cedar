@id("a-few-orders")
permit (principal == Agent::"support", action == Action::"tool_call::get_order", resource)
when { context.run.calls <= 5 && context.day.calls <= 2000 };

// One to say that a lead is being asked, and one with the outcome.
@id("two-replies")
permit (principal == Agent::"support", action == Action::"tool_call::reply", resource)
when { context.run.calls <= 2 };

// Slack writes links and mentions as <https://…>, <@U…> and <!channel>.
@id("no-links-or-mentions")
forbid (principal, action == Action::"tool_call::reply", resource)
when {
  context.invocation.arguments.text like "*<*" ||
  context.invocation.arguments.text like "*://*" ||
  context.invocation.arguments.text like "*www.*"
};

@id("refund-once-approved")
permit (principal == Agent::"support", action == Action::"tool_call::refund", resource)
when { context.has_human_approval };

// In cents: $500 a message, and $5,000 a day. No approval lifts these.
@id("refund-limits")
forbid (principal, action == Action::"tool_call::refund", resource)
when { context.run.calls > 3 || context.run.totals.amount > 50000 || context.day.totals.amount > 500000 };

@id("another-team-lead-approves")
forbid (principal, action == Action::"approve", resource == Tool::"refund")
unless {
  context.approver.roles.contains("team-lead") &&
  context.approver has slack &&
  context.approver.slack != context.event.requester
};
