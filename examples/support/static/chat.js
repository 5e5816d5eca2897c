import { Refusal, follow, loadMessages, post, stop } from "./protocol.js";

// How often an idle page looks for a follow-up, or for what another tab has sent.
const POLL_MS = 2000;
const TOOL_STATES = {
  "input-available": "Working…",
  "approval-requested": "The full amount goes back to your card.",
  "output-denied": "Not approved",
  "output-error": "Did not finish",
};

const $ = (selector) => document.querySelector(selector);
const input = $("textarea");
let messages = [];
let unsent = [];
const answers = new Map(); // by approval, until all of a reply's are answered
let isBusy = false;
let round = new AbortController();
let requests = Promise.resolve();

// Text always goes in as a text node, so neither the user nor the model can write HTML.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function toolCard(message, part) {
  const given = part.state === "approval-requested" ? answers.get(part.approval.id) : undefined;
  let state = part.state === "output-available" ? String(part.output) : TOOL_STATES[part.state];
  if (given !== undefined) state = given ? "Approved" : "Not approved";
  const title = element("b", {}, `Refund order ${part.input?.order}`);
  const card = element("section", { className: `tool ${part.state}` }, title, element("p", {}, state));
  if (part.state === "approval-requested" && given === undefined && message === messages.at(-1) && !unsent.length) {
    card.append(
      element("button", { onclick: () => answer(message.id, part.toolCallId, true) }, "Approve"),
      element("button", { onclick: () => answer(message.id, part.toolCallId, false), className: "quiet" }, "Decline"),
    );
  }
  return card;
}

function bubbles(message) {
  const shown = message.parts.flatMap((part) => {
    if (part.toolCallId) return toolCard(message, part);
    return part.type === "text" && part.text.trim() ? element("p", {}, part.text.trim()) : [];
  });
  if (message.metadata?.state === "failed") {
    const question = messages.slice(0, messages.indexOf(message) + 1).findLast((each) => each.role === "user");
    const onclick = () => act(() => post(question, "regenerate-message"));
    const retry = element("button", { className: "quiet", onclick }, "Try again");
    shown.push(element("div", { className: "trouble" }, "The reply failed.", retry));
  }
  return element("article", { className: message.role }, ...shown);
}

function render(scrolls = false) {
  const [scroller, list] = [$("#scroller"), $("#messages")];
  const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
  const all = [...messages, ...unsent.filter(({ id }) => !messages.some((each) => each.id === id))];
  // Only what has changed is replaced, so that a selection and the focus stay.
  all.forEach((message, at) => {
    const [fresh, old] = [bubbles(message), list.children[at]];
    if (!old) list.append(fresh);
    else if (!old.isEqualNode(fresh)) old.replaceWith(fresh);
  });
  while (list.children.length > all.length) list.lastChild.remove();
  const last = all.at(-1);
  $("#welcome").hidden = all.length > 0;
  $("#stop").hidden = !isBusy;
  $("#typing").hidden = !(isBusy || unsent.length) || (last?.role === "assistant" && "text" in (last.parts.at(-1) ?? {}));
  if (isAtEnd || scrolls) scroller.scrollTop = scroller.scrollHeight;
}

function notify(text) {
  Object.assign($("#notice"), { textContent: text, hidden: !text });
}

function pause(ms, signal) {
  const until = AbortSignal.any([AbortSignal.timeout(ms), signal].filter(Boolean));
  return new Promise((done) => (until.aborted ? done() : (until.onabort = done)));
}

const isUnderWay = (message) => ["waiting", "running"].includes(message.metadata?.state);

// Loads the chat, follows its replies, and begins again. A request of ours cuts a round short.
async function keepUpToDate() {
  for (let isOffline = false; ; ) {
    const { signal } = (round = new AbortController());
    const stored = unsent.filter((each) => each.isStored);
    try {
      const loaded = await loadMessages(signal);
      if (isOffline) notify("");
      isOffline = false;
      isBusy = loaded.some(isUnderWay);
      unsent = unsent.filter((each) => !stored.includes(each));
      // The words of a reply under way stay on the page until its replay replaces them.
      messages = withRepliesSoFar(loaded);
      render();
      if (isBusy) {
        const began = Date.now();
        await follow(messages, signal, render);
        await pause(began + 300 - Date.now(), signal);
      } else await pause(POLL_MS, signal);
    } catch {
      if (signal.aborted) continue;
      isOffline = true;
      notify("The server cannot be reached. Trying again…");
      await pause(POLL_MS);
    }
  }
}

function withRepliesSoFar(loaded) {
  const shown = new Map(messages.map((each) => [each.id, each]));
  return loaded.map((each) => (each.parts.length ? each : (shown.get(each.id) ?? each)));
}

// Requests go out one at a time, so that messages keep their order. Repeating one does no harm.
function act(request, onRefusal = () => {}) {
  requests = requests.then(async () => {
    notify("");
    for (;;) {
      try {
        await request();
        break;
      } catch (error) {
        if (!(error instanceof Refusal)) await pause(POLL_MS);
        else {
          notify(error.message);
          onRefusal();
          break;
        }
      }
    }
    round.abort();
  });
}

function send(text) {
  const message = { id: crypto.randomUUID(), role: "user", parts: [{ type: "text", text }] };
  unsent.push(message);
  render(true);
  const giveBack = () => {
    unsent = unsent.filter((each) => each !== message);
    input.value ||= text;
  };
  act(() => post(message).then(() => (message.isStored = true)), giveBack);
}

function answer(messageId, toolCallId, approved) {
  const message = messages.find((each) => each.id === messageId);
  const part = message.parts.find((each) => each.toolCallId === toolCallId);
  answers.set(part.approval.id, approved);
  render();
  const asking = message.parts.filter((each) => each.state === "approval-requested");
  if (!asking.every((each) => answers.has(each.approval.id))) return;
  const parts = asking.map(({ type, toolCallId, approval: { id } }) => (
    { type, toolCallId, state: "approval-responded", approval: { id, approved: answers.get(id) } }
  ));
  act(() => post({ ...message, parts }));
}

$("#composer").onsubmit = (event) => {
  event.preventDefault();
  if (input.value.trim()) send(input.value.trim());
  input.value = "";
  input.focus();
};
input.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  input.form.requestSubmit();
};
$("#stop").onclick = () => stop().catch(() => notify("The reply could not be stopped."));
$("#welcome").onclick = ({ target }) => target.matches("button") && send(target.textContent);
keepUpToDate();
