// Agents as their SDKs' users write them. It runs on Node 24, from a folder that has those SDKs, and does each
// job that its parent process sends it.
import { createMCPClient } from "@ai-sdk/mcp";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { Agent, MCPServerStreamableHttp, OpenAIProvider, Runner, setTracingDisabled } from "@openai/agents";
import { generateText, isStepCount } from "ai";

const MAX_TURNS = 60;

setTracingDisabled(true);

async function vercel({ url, headers, model, prompt, maxRetries, timeout }) {
  const client = await createMCPClient({ transport: { type: "http", url, headers }, maxRetries });
  try {
    const { text } = await generateText({
      model: createOpenAICompatible({ name: "scripted", ...model })("scripted-model"),
      tools: await client.tools(),
      prompt,
      timeout: { toolMs: timeout },
      stopWhen: isStepCount(MAX_TURNS),
      telemetry: { isEnabled: false },
    });
    return text;
  } finally {
    await client.close();
  }
}

async function openai({ url, headers, model, prompt, timeout }) {
  // `timeout` is for calls. The other is for connecting and listing, which a busy machine must not fail.
  const timeouts = { timeout, clientSessionTimeoutSeconds: 60 };
  const server = new MCPServerStreamableHttp({
    url,
    requestInit: { headers },
    cacheToolsList: true,
    ...timeouts,
  });
  await server.connect();
  try {
    const modelProvider = new OpenAIProvider({ ...model, useResponses: false });
    const agent = new Agent({ name: "clerk", model: "scripted-model", mcpServers: [server] });
    const runner = new Runner({ modelProvider, tracingDisabled: true });
    return (await runner.run(agent, prompt, { maxTurns: MAX_TURNS })).finalOutput;
  } finally {
    await server.close();
  }
}

process.on("message", async ({ sdk, ...job }) => {
  const answer = await { vercel, openai }[sdk](job).catch((error) => `The agent threw: ${error.stack}`);
  process.send({ prompt: job.prompt, answer });
});
