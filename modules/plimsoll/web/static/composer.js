import { bindCompare } from "./composer-compare.js";
import { bindBegin, bindThinking } from "./composer-options.js";
import { fill, fitToText, isComposing, note, problem } from "./dom.js";
import { draftOf, keepDraft, moveDrafts, rescueDraft } from "./drafts.js";
import { serving } from "./engine.js";
import { HINTS, showKeys } from "./keys.js";
import { call, current, publish, watch } from "./live.js";
import { bindMenu } from "./menu.js";
import { begin, stop } from "./message-commands.js";
import { ensureChat, openChat } from "./open-chat.js";
import { gatherExtras, placeSlots, tellSent } from "./slots.js";

export function mount(root) {
  const box = root.querySelector("textarea");
  const [sendButton, stopButton] = [root.querySelector("#send"), root.querySelector("#stop")];
  const feedback = root.querySelector(".feedback");
  const askForBegin = bindBegin(root.querySelector(".begin"), box);
  let sending = false;
  let awaitingModel = false; // Send was pressed when there was no model
  let suggestionId = null; // of the one that is being written into the box

  function show(text) {
    box.value = text;
    fitToText(box);
    publish("draft", text);
  }

  function tell(message, waiting = false) {
    awaitingModel = waiting;
    fill(feedback, message);
  }

  async function send() {
    const [chat, text, seen] = [current("openChat"), box.value, current("conversation")];
    const after = chat && seen?.chat === chat ? seen.lastId : null;
    box.focus();
    if (sending) return;
    sending = true;
    try {
      const extras = await gatherExtras();
      if (!text.trim() && !Object.keys(extras).length) return;
      stored(chat, await call("send", { chat, text, begin: begin(), after, extras }), text);
    } catch (error) {
      if (error.needsModel) tell(note("Choose a model, and this message will be sent to it."), true);
      else tell(problem(error.message));
    } finally {
      sending = false;
    }
  }

  /** The user may have typed on, or gone to another chat, while it was being stored. */
  function stored(from, chat, text) {
    const here = current("openChat") === from;
    const typed = here ? box.value : draftOf(from);
    keepDraft(from, typed.startsWith(text) ? typed.slice(text.length) : typed);
    if (chat !== from) moveDrafts(from, chat);
    tellSent(chat);
    if (!here) return;
    if (chat !== from) openChat(chat);
    show(draftOf(chat));
    tell(null);
    publish("sent", chat);
  }

  async function impersonate() {
    box.focus();
    try {
      suggestionId = await call("impersonate", { chat: await ensureChat(), begin: box.value });
    } catch (error) {
      return tell(problem(error.message));
    }
    if (current("suggestion")?.id === suggestionId) suggest(current("suggestion"));
  }

  /** It only ever adds to what is in the box, so typing over it ends it there. */
  function suggest({ chat, id, text, running, error }) {
    if (running) suggestionId = id;
    if (id !== suggestionId || chat !== current("openChat")) return;
    if (text.startsWith(box.value)) {
      keepDraft(chat, text);
      show(text);
      box.scrollTop = box.scrollHeight;
    }
    if (!running) suggestionId = null;
    if (!running) tell(problem(error ?? (!text && "The model wrote nothing. Try again, or type a first word.")));
    else if (!feedback.firstChild) tell(note("The model is writing a message for you."));
  }

  box.oninput = () => {
    keepDraft(current("openChat"), box.value);
    if (suggestionId) stop();
    if (!box.value) tell(null);
    fitToText(box);
    publish("draft", box.value);
  };
  root.querySelector(".writing-box").addEventListener("keydown", (event) => {
    const { key, target, shiftKey, ctrlKey, metaKey, altKey } = event;
    if (shiftKey || ctrlKey || metaKey || altKey || isComposing(event)) return;
    if (key === "Enter" && target.matches("#message textarea, .begin input")) send();
    else if (key === "ArrowUp" && target === box && !box.value) publish("editLast", true);
    else return;
    event.preventDefault();
  });
  sendButton.onclick = send;
  stopButton.onclick = (event) => {
    if (event.detail < 2) stop(); // it takes Send's place, so a double click on Send ends here
    box.focus();
  };
  bindMenu(root.querySelector("#writing-menu"), () => [
    { label: "Impersonate", icon: "person", hint: "The model writes as you", run: impersonate },
    { label: "Start the reply with…", icon: "continue", run: askForBegin },
    { label: "Keyboard shortcuts", icon: "keyboard", hint: HINTS.list, run: showKeys },
  ]);
  bindThinking(root.querySelector("#thinking"));
  bindCompare(root.querySelector("#compare"), root.querySelector(".comparison"));
  placeSlots(root);

  watch("chatGone", (chat) => rescueDraft(chat, box.value));
  watch("openChat", (chat) => {
    suggestionId = null;
    show(draftOf(chat));
    tell(null);
  });
  watch("suggestion", suggest);
  watch("refusal", (message) => tell(problem(message)));
  watch("writing", () => tell(null));
  watch("conversation", ({ running }) => {
    const ended = sendButton.hidden && !running;
    sendButton.hidden = running;
    stopButton.hidden = stopButton.disabled = !running;
    if (ended && !awaitingModel) tell(null);
  });
  watch("engine", (engine) => {
    if (!awaitingModel || !serving(engine)) return;
    tell(null);
    send();
  });

  box.disabled = sendButton.disabled = false;
  box.focus();
}
