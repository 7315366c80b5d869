@id("a-few-searches")
permit (principal, action == Action::"tool_call::search_issues", resource)
when { context.run.calls <= 5 };

// Any customer can claim an outage, so a person decides. Each team's agent has its own daily count.
@id("page-once-approved")
permit (principal, action == Action::"tool_call::page_on_call", resource)
when { context.has_human_approval && context.run.calls == 1 && context.day.calls <= 10 };
