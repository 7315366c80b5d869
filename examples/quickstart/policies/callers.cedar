// Cedar is checked as well as the agent's own policy. Only the holder of the static token may page.
@id("token-holder-pages")
forbid (principal, action == Action::"publish", resource == Topic::"pager")
unless { context.caller == "token" };
