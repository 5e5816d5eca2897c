// The little of the AI SDK's protocol that this page needs. With a bundler, use `useChat` instead.
const API = "/chat/ai-sdk";
const CHAT = "main";

export class Refusal extends Error {}

async function call(path, options = {}) {
  const token = document.querySelector("[name=csrfmiddlewaretoken]").value;
  const headers = { "Content-Type": "application/json", "X-CSRFToken": token };
  const response = await fetch(API + path, { ...options, headers });
  // The login or the CSRF token is no longer valid, and a fresh page mends both.
  if (response.status === 403) location.reload();
  if (response.status >= 500) throw new Error(response.statusText);
  if (!response.ok) throw new Refusal((await response.json()).detail);
  return response;
}

export const loadMessages = async (signal) => (await call(`/${CHAT}`, { signal })).json();

export const stop = () => call(`/${CHAT}/stop`, { method: "POST" });

// The page reads every reply through follow(), so it drops this response. That stops nothing.
export async function post(message, trigger = "submit-message") {
  const body = JSON.stringify({ id: CHAT, messages: [message], trigger });
  await (await call("", { method: "POST", body })).body.cancel();
}

// Applies the replies that are under way to the messages, and calls onChange after each read.
export async function follow(messages, signal, onChange) {
  const response = await call(`/${CHAT}/stream`, { signal });
  if (response.status === 204) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let reply;
  for (let read; !(read = await reader.read()).done; onChange()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data: {"))) {
      const event = JSON.parse(line.slice(6));
      if (event.type === "start") reply = restart(messages, event.messageId);
      else if (reply) apply(event, reply.parts);
    }
  }
}

function restart(messages, id) {
  const reply = { id, role: "assistant", parts: [] };
  const at = messages.findIndex((each) => each.id === id);
  messages[at < 0 ? messages.length : at] = reply;
  return reply;
}

function apply({ type, toolCallId, ...event }, parts) {
  const tool = parts.find((part) => toolCallId && part.toolCallId === toolCallId);
  if (type === "text-start") parts.push({ type: "text", text: "" });
  if (type === "text-delta") parts.at(-1).text += event.delta;
  if (type === "tool-input-available") parts.push({ toolCallId, input: event.input, state: "input-available" });
  if (type.startsWith("tool-output-")) Object.assign(tool, { state: type.slice(5), output: event.output });
}
