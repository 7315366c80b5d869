@id("one-reply-in-own-thread")
permit (principal == Agent::"helper", action == Action::"tool_call::reply", resource)
when {
  context.invocation.arguments.channel == context.event.channel &&
  context.invocation.arguments.thread == context.event.thread &&
  context.run.calls == 1
};

// <!channel>, <!here> and <!subteam^…> notify many people at once.
@id("no-broadcasts")
forbid (principal, action == Action::"tool_call::reply", resource)
when { context.invocation.arguments.text like "*<!*" };
