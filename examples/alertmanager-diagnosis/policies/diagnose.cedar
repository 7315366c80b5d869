@id("own-service-log")
permit (
  principal == Agent::"diagnose",
  action in [Action::"tool_call::tail_log", Action::"tool_call::search_log"],
  resource
)
when { context.invocation.arguments.service == context.event.service && context.run.calls <= 10 };
