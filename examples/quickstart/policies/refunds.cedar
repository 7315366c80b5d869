@id("own-order-only")
permit (principal == Agent::"refunds", action == Action::"tool_call::refund", resource)
when { context.invocation.arguments.order == context.event.order &&
       context.run.totals.amount <= context.event.paid };

@id("ask-above-100")
forbid (principal, action == Action::"tool_call::refund", resource)
when { context.run.totals.amount > 100 } unless { context.has_human_approval };
