// Both rules read the run's total, so a series of small refunds gains nothing.
@id("refund-own-charge")
permit (principal == Agent::"refunds", action == Action::"tool_call::refund", resource)
when {
  context.invocation.arguments.charge == context.event.charge &&
  context.run.totals.amount <= context.event.amount
};

// In the currency's smallest unit: $100.
@id("ask-above-100")
forbid (principal, action == Action::"tool_call::refund", resource)
when { context.run.totals.amount > 10000 }
unless { context.has_human_approval };
