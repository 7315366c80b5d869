@id("read-own-pull-request")
permit (
  principal == Agent::"reviewer",
  action in [Action::"tool_call::read_diff", Action::"tool_call::read_file", Action::"tool_call::list_reviews"],
  resource
)
when { context.run.calls <= 20 };

// GitHub refuses a whole review if one comment is on a line outside the diff, so a summary alone may follow.
@id("one-review")
permit (principal == Agent::"reviewer", action == Action::"tool_call::post_review", resource)
when { context.run.calls == 1 || (context.run.calls == 2 && !(context.invocation.arguments has comments)) };

// GitHub turns a bare address into a link.
@id("no-addresses")
forbid (principal, action == Action::"tool_call::post_review", resource)
when { context.invocation.arguments.summary like "*://*" || context.invocation.arguments.summary like "*www.*" };

@id("reviews-a-day")
forbid (principal, action == Action::"tool_call::post_review", resource)
when { context.day.calls > 500 };
