// A text box that follows one field of the open chat's set-up, and saves it as it is typed.

import { call, current, watch } from "./live.js";
import { ensureChat } from "./open-chat.js";

/** `attempt` shows a promise's failure. Text that was not saved stays in the box, and is tried again. */
export function savedText(name, box, attempt) {
  const unsaved = new Map(); // by chat
  let saving = false;
  let making = null;

  async function save() {
    saving = true;
    try {
      for (const [chat, text] of unsaved) {
        await call("change_setup", { chat, changes: { [name]: text } });
        const newer = unsaved.get(chat);
        unsaved.delete(chat);
        if (newer !== undefined && newer !== text) unsaved.set(chat, newer); // at the end, where this loop comes to it
      }
    } finally {
      saving = false;
    }
  }

  function retry() {
    if (unsaved.size && !saving) attempt(save());
  }

  function show({ chat, values }) {
    if (chat !== current("openChat") || making) return;
    const text = unsaved.get(chat) ?? values[name];
    // While it is typed in, news from the server is only an echo of what it held a moment ago.
    const typedIn = box.chat === chat && document.activeElement === box && Date.now() - box.typedAt < 3000;
    if (!typedIn && box.value !== text) box.value = text;
    box.chat = chat;
    box.disabled = false;
  }

  box.oninput = async () => {
    box.typedAt = Date.now();
    if (!current("openChat") || making) {
      making ??= ensureChat().finally(() => (making = null));
      await attempt(making);
      if (!current("openChat")) return;
    }
    box.chat = current("openChat");
    unsaved.set(box.chat, box.value);
    retry();
  };
  watch("openChat", () => (box.disabled = !making)); // or one chat's text could be typed into another
  watch("setup", show);
  watch("chatGone", (chat) => unsaved.delete(chat)); // it would fail for ever, and hold up the other chats'
  watch("connected", (connected) => connected && retry());
  return box;
}
