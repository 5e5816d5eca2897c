// Runs the manual's two pages on the real clients. Each line of stdin is a call on one tab.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const manual = readFileSync(new URL("../../../docs/streaming-chat.md", import.meta.url), "utf8");
const [aiSdkPage, agUiPage] = [...manual.matchAll(/```js\n(.*?)```/gs)].map((found) => found[1]);
const tabs = new Map();

function evaluate(page, exported, names) {
  const body = page.replace(/^import .*$/gm, "").replace(/^export /gm, "");
  return new Function(...Object.keys(names), `${body}; return { ${exported} };`)(...Object.values(names));
}

// What a browser adds to a page's requests. A closed tab drops its connections.
function browser(site, cookie) {
  const closing = new AbortController();
  const tab = { document: { cookie }, posts: [], errors: [], close: () => closing.abort() };
  tab.fetch = (url, init = {}) => {
    if (init.body) tab.posts.push(JSON.parse(init.body));
    const signal = AbortSignal.any([closing.signal, init.signal].filter(Boolean));
    return fetch(site + url, { ...init, signal, headers: { ...init.headers, cookie } });
  };
  return tab;
}

async function openAiSdk(tab, chatId, version, loads) {
  const sdk = await import(version);
  class Chat extends sdk.AbstractChat {}
  class DefaultChatTransport extends sdk.DefaultChatTransport {
    constructor(options) {
      super({ ...options, fetch: tab.fetch });
    }
  }
  let engine;
  // useChat is this engine with React's state.
  function useChat({ messages, resume, onError, ...options }) {
    const state = {
      status: "ready",
      messages,
      pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
      popMessage: () => (state.messages = state.messages.slice(0, -1)),
      replaceMessage: (at, message) => (state.messages = state.messages.with(at, structuredClone(message))),
      snapshot: (value) => structuredClone(value),
    };
    const noteError = (error) => (tab.errors.push(error.message), onError(error));
    engine = new Chat({ ...options, state, onError: noteError });
    if (resume && loads) tab.loading = engine.resumeStream().finally(() => (tab.loading = null));
    return engine;
  }
  const page = evaluate(aiSdkPage, "loadMessages, useAgent", { ...sdk, ...tab, useChat, DefaultChatTransport });
  const loaded = loads ? await page.loadMessages(chatId) : [];
  if (loaded.length) await sdk.validateUIMessages({ messages: loaded });
  const chat = page.useAgent(chatId, loaded);
  const states = { "approval-requested": "asking", "output-denied": "declined", "output-error": "failed" };
  const described = (part) => part.text ?? [states[part.state] ?? part.output ?? "called"];
  return {
    send: (text) => void chat.sendMessage({ text }),
    answer(approved) {
      const asking = engine.lastMessage.parts.filter((part) => part.state === "approval-requested");
      asking.forEach((part) => chat.addToolApprovalResponse({ id: part.approval.id, approved }));
    },
    stop: async () => (await chat.stop()).status,
    regenerate: () => void chat.regenerate(),
    repeat() {
      engine.messages = tab.posts.at(-1).messages;
      chat.sendMessage();
    },
    forge(role, text) {
      engine.messages = [...engine.messages, { id: `forged-${role}`, role, parts: [{ type: "text", text }] }];
    },
    view: () => ({
      is_busy: Boolean(tab.loading) || ["submitted", "streaming"].includes(engine.status),
      messages: engine.messages.map((each) => [each.role, ...each.parts.map(described)]),
    }),
  };
}

async function openAgUi(tab, chatId, loads) {
  const client = await import("@ag-ui/client");
  class HttpAgent extends client.HttpAgent {
    constructor(options) {
      super({ ...options, fetch: tab.fetch });
      this.subscribe({ onRunErrorEvent: ({ event }) => void tab.errors.push(event.message) });
    }

    runAgent(options) {
      if (!loads && !this.messages.length) return;
      return super.runAgent(options).catch((error) => tab.errors.push(error.message));
    }
  }
  const fetch = loads ? tab.fetch : async () => Response.json([]);
  const chat = await evaluate(agUiPage, "openChat", { ...tab, fetch, HttpAgent }).openChat(chatId);
  const { agent } = chat;
  const outcomes = { "The tool did not finish.": "failed", "The user did not approve this call.": "declined" };
  function outcomeOf(call) {
    const result = agent.messages.find((each) => each.toolCallId === call.id)?.content;
    const isAsking = agent.pendingInterrupts.some((each) => each.toolCallId === call.id);
    if (result === undefined) return [isAsking ? "asking" : "called"];
    return [outcomes[result] ?? (result.startsWith("{") ? JSON.parse(result) : result)];
  }
  return {
    send: (text) => void chat.send(text),
    answer: (approved) => void chat.answer(approved),
    stop: async () => (await chat.stop()).status,
    repeat() {
      agent.setMessages(tab.posts.at(-1).messages);
      agent.runAgent();
    },
    forge: (role, content) => agent.addMessage({ id: `forged-${role}`, role, content }),
    view() {
      const messages = [];
      for (const each of agent.messages.filter((each) => each.role !== "tool")) {
        const role = each.role === "reasoning" ? "assistant" : each.role;
        const parts = [each.content, ...(each.toolCalls ?? []).map(outcomeOf)].filter(Boolean);
        if (role === "assistant" && messages.at(-1)?.[0] === role) messages.at(-1).push(...parts);
        else messages.push([role, ...parts]);
      }
      return { is_busy: agent.isRunning, messages };
    },
  };
}

async function perform(id, name, args) {
  if (name !== "open") return tabs.get(id)[name](...args);
  const [client, site, cookie, chatId, loads] = args;
  const tab = browser(site, cookie);
  const page = await (client === "ag-ui" ? openAgUi(tab, chatId, loads) : openAiSdk(tab, chatId, client, loads));
  tabs.set(id, { ...page, close: tab.close, errors: () => tab.errors });
}

// The clients log what they repair or drop, which a test has to count as an error.
console.warn = (...words) => tabs.forEach((tab) => tab.errors().push(words.join(" ")));
console.error = () => {};
process.on("unhandledRejection", (error) => {
  if (error?.name !== "AbortError") console.warn(String(error));
});

for await (const line of createInterface({ input: process.stdin })) {
  const [id, name, ...args] = JSON.parse(line);
  const reply = await perform(id, name, args).then(
    (value) => ({ value: value ?? null }),
    (error) => ({ error: String(error.stack) }),
  );
  if (name === "close") tabs.delete(id);
  console.log(JSON.stringify(reply));
}
process.exit();
