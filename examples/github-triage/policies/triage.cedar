// Anyone can write an issue, and so talk to the model. It gets one comment, on that issue alone.
@id("one-comment-on-own-issue")
permit (principal == Agent::"triage", action == Action::"tool_call::comment", resource)
when {
  context.invocation.arguments.owner == context.event.owner &&
  context.invocation.arguments.repo == context.event.repo &&
  context.invocation.arguments.number == context.event.number &&
  context.run.calls == 1
};
