import { request } from "undici";

const TOOLS = [
  {
    type: "function",
    function: {
      name: "refund",
      description: "Refunds an order.",
      parameters: { type: "object", properties: { order: { type: "string" }, amount: { type: "integer" } } },
    },
  },
];

async function post(path, body) {
  const reply = await request(process.env.SERVICES + path, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
  });
  return reply.body.json();
}

/** The job as a peer does it. `step` makes one call durable, in whatever way the peer has. */
export async function job(input, step) {
  const messages = [
    { role: "system", content: "You are the agent clerk." },
    { role: "user", content: JSON.stringify(input) },
  ];
  const ask = async () =>
    (await post("/v1/chat/completions", JSON.stringify({ model: "bench", messages, tools: TOOLS })))
      .choices[0].message;
  const proposal = await step("propose", ask);
  const [call] = proposal.tool_calls;
  const result = await step("refund", () => post("/refund", call.function.arguments));
  messages.push(proposal, { role: "tool", tool_call_id: call.id, content: JSON.stringify(result) });
  return { status: "completed", response: (await step("answer", ask)).content };
}
