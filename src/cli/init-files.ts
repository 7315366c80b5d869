import { randomUUID } from "node:crypto";

/** A project that works with no sandbox, and in part with no model. */
export const STARTER_FILES: Record<string, string> = {
  "sekisho.toml": `[http]
agent = "assistant"
auth_header = "env://SEKISHO_TOKEN"

[[http.routing_rules]]
path_prefix = "/webhook/notes"
agent = "notes"

[api]
token = "env://SEKISHO_API_TOKEN"

[agents.assistant]
instructions = "prompts/assistant.md"

[agents.notes]
mode = "script"
`,
  "prompts/assistant.md": "Answer each request briefly, and say so when you are unsure.\n",
  "agents/assistant.symbi": `// The policy block is enforced, whatever the model decides.
agent assistant(body: JSON) -> String {
    policy limits {
        allow: publish("topic://notes")
    }
}
`,
  "agents/notes.symbi": `// Runs as a script, so it needs no model.
agent notes(body: JSON) -> Note {
    policy limits {
        allow: publish("topic://notes")
    }

    with timeout = "10s" {
        let note = { "text": body.message, "taken_at": now() };
        publish("topic://notes", note);
        return note;
    }
}
`,
  "policies/tools.cedar": `// No tool may be called until a policy permits it. For a manifest in tools/ named "lookup":
//
// permit (principal == Agent::"assistant", action == Action::"tool_call::lookup", resource);
`,
};

export const STARTER_NEXT_STEPS = `  sekisho dev

Then, in another terminal:

  . ./.env
  curl http://127.0.0.1:8081/webhook/notes -H "Authorization: Bearer $SEKISHO_TOKEN" \\
    -H "Idempotency-Key: ${randomUUID()}" -H "Content-Type: application/json" -d '{"message": "Hello"}'

The agent at /webhook needs a model: add OPENROUTER_API_KEY, OPENAI_API_KEY or ANTHROPIC_API_KEY to .env.
The console is at http://127.0.0.1:8080, and its token is SEKISHO_API_TOKEN in .env.`;

export const TEMPLATE_NEXT_STEPS = `  sekisho test       runs its tests, which need no model, secret or network
  sekisho exposure   shows the most that a misled model could do
  sekisho dev        serves it, and loads each edit that you save

The secrets in .env are random, which is enough to start. README.md and .env.example say which to replace with real ones.`;
