// The first two rules read the run's total, so a series of small refunds gains nothing.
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

// The agent's instructions name these reasons too, but a model can be talked out of its instructions.
@id("only-listed-reasons")
forbid (principal, action == Action::"tool_call::refund", resource)
unless {
  ["duplicate", "credit_not_processed", "subscription_canceled", "product_not_received"].contains(context.event.reason)
};
