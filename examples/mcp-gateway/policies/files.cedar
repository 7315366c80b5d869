// A path cannot hold "..", so its first folder is where it leads. No rule names payroll/.
@id("list-open-folders")
permit (principal == Agent::"files", action == Action::"tool_call::list_directory", resource)
when {
  ["handbook", "drafts", "public"].contains(context.invocation.arguments.path) ||
  context.invocation.arguments.path like "handbook/*" ||
  context.invocation.arguments.path like "drafts/*" ||
  context.invocation.arguments.path like "public/*"
};

@id("read-open-folders")
permit (principal == Agent::"files", action == Action::"tool_call::read_text_file", resource)
when {
  context.invocation.arguments.path like "handbook/*" ||
  context.invocation.arguments.path like "drafts/*" ||
  context.invocation.arguments.path like "public/*"
};

@id("write-drafts")
permit (principal == Agent::"files", action == Action::"tool_call::write_draft", resource)
when { context.invocation.arguments.path like "drafts/*.md" && context.run.calls <= 20 };

@id("write-elsewhere-once-approved")
permit (principal == Agent::"files", action == Action::"tool_call::write_file", resource)
when {
  context.has_human_approval &&
  (context.invocation.arguments.path like "handbook/*.md" || context.invocation.arguments.path like "public/*.md")
};

// A client can begin a new session, and so a new context.run, whenever it likes. It cannot begin a new day.
@id("calls-a-day")
forbid (principal, action, resource)
when { context has day && context.day.calls > 500 };
