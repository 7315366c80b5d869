// The model and the tool that every system calls. They are as cheap as possible, since they share the cores.
import { createServer } from "node:http";

const SLOW_MS = 2000;
const completion = (message, finish_reason) =>
  JSON.stringify({
    id: "chatcmpl-bench",
    object: "chat.completion",
    model: "bench",
    choices: [{ index: 0, message: { role: "assistant", ...message }, finish_reason }],
    usage: { prompt_tokens: 200, completion_tokens: 20, total_tokens: 220 },
  });
const call = {
  id: "call_1",
  type: "function",
  function: { name: "refund", arguments: '{"order":"o-17","amount":40}' },
};
const CALL = completion({ content: null, tool_calls: [call] }, "tool_calls");
const ANSWER = completion({ content: "I refunded 40." }, "stop");
const read = { ...call, function: { name: "page", arguments: "{}" } };
const READ = completion({ content: null, tool_calls: [read] }, "tool_calls");
const PAGE = JSON.stringify({ lines: Array(100).fill("A line of forty characters, or so, here") });
let toolCalls = 0;

function answer(url, body) {
  if (url === "/count") return String(toolCalls);
  if (url === "/page") return PAGE;
  const [, turns] = /^\/turns\/(\d+)/.exec(url) ?? [];
  if (turns) return body.toString("latin1").split('"role":"tool"').length < turns ? READ : ANSWER;
  if (url !== "/refund") return body.includes('"role":"tool"') ? ANSWER : CALL;
  toolCalls++;
  return '{"refund":"re_1","state":"succeeded"}';
}

createServer({ keepAliveTimeout: 0 }, (request, response) => {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => {
    const text = answer(request.url, Buffer.concat(chunks));
    const send = () =>
      response
        .writeHead(200, { "content-type": "application/json", "content-length": text.length })
        .end(text);
    if (request.url.startsWith("/slow")) setTimeout(send, SLOW_MS);
    else send();
  });
}).listen({ port: Number(process.env.PORT), host: "127.0.0.1", backlog: 4096 });
