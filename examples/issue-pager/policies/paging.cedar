@id("who-may-page")
forbid (principal, action == Action::"publish", resource == Topic::"pager")
unless { ["OWNER", "MEMBER"].contains(context.event.author_role) };
