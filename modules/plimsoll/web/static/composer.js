import { fill, isComposing, note, onEscape, problem } from "./dom.js";
import { serving } from "./engine.js";
import { keep, recall } from "./keep.js";
import { act, call, current, publish, watch } from "./live.js";
import { openChat } from "./open-chat.js";
import { bindPanelToggles } from "./panels.js";

export function mount(root) {
  const box = root.querySelector("textarea");
  const [sendButton, stopButton] = [root.querySelector("#send"), root.querySelector("#stop")];
  const feedback = root.querySelector(".feedback");
  let sending = false;
  let awaitingModel = false; // Send was pressed when there was no model

  function fit() {
    box.style.height = "auto";
    if (box.scrollHeight) box.style.height = `${box.scrollHeight}px`;
  }

  function tell(message, waiting = false) {
    awaitingModel = waiting;
    fill(feedback, message);
  }

  async function send() {
    const [chat, text] = [current("openChat"), box.value];
    box.focus();
    if (sending || !text.trim()) return;
    sending = true;
    try {
      stored(chat, await call("send", { chat, text }), text);
    } catch (error) {
      if (error.needsModel) tell(note("Choose a model, and this message will be sent to it."), true);
      else tell(problem(error.message));
    } finally {
      sending = false;
    }
  }

  /** The user may have typed on, or gone to another chat, while it was being stored. */
  function stored(from, chat, text) {
    keep(draftKey(from), null);
    if (current("openChat") !== from) return;
    const rest = box.value.startsWith(text) ? box.value.slice(text.length) : box.value;
    keep(draftKey(chat), rest || null);
    if (chat !== from) openChat(chat);
    box.value = rest;
    fit();
    tell(null);
    publish("sent", chat);
  }

  function stop() {
    const { chat, running } = current("conversation") ?? {};
    if (running) act("stop", { chat });
  }

  box.oninput = () => {
    keep(draftKey(current("openChat")), box.value || null);
    if (!box.value) tell(null);
    fit();
  };
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
    event.preventDefault();
    send();
  };
  sendButton.onclick = send;
  stopButton.onclick = (event) => {
    if (event.detail < 2) stop(); // it takes Send's place, so a double click on Send ends here
    box.focus();
  };
  onEscape(box, stop);
  bindPanelToggles(root);

  watch("chatGone", (chat) => {
    const [kept, orphan] = [recall(draftKey(null)) ?? "", box.value || recall(draftKey(chat))];
    if (orphan && !kept.endsWith(orphan)) keep(draftKey(null), kept ? `${kept}\n\n${orphan}` : orphan);
    keep(draftKey(chat), null);
  });
  watch("openChat", (chat) => {
    box.value = recall(draftKey(chat)) ?? "";
    fit();
    tell(null);
  });
  watch("conversation", ({ running }) => {
    sendButton.hidden = running;
    stopButton.hidden = stopButton.disabled = !running;
    if (!running && !awaitingModel) tell(null);
  });
  watch("engine", (engine) => {
    if (!awaitingModel || !serving(engine)) return;
    tell(null);
    send();
  });

  box.disabled = sendButton.disabled = false;
  box.focus();
}

function draftKey(chat) {
  return `draft.${chat ?? "new"}`;
}
