// Which chat this tab shows: the topic "openChat", null for a new one. A new tab starts at the last one.

import { moveDrafts } from "./drafts.js";
import { keep, recall } from "./keep.js";
import { call, current, publish, watch } from "./live.js";

export function openChat(chat) {
  keep("chat", chat ?? "", "sessionStorage");
  keep("chat", chat);
  publish("openChat", chat);
  if (current("connected")) subscribe();
}

let making = null;

/** Makes the new chat real, though it has no message yet, and resolves to the open chat's id. */
export async function ensureChat() {
  if (current("openChat")) return current("openChat");
  making ??= call("create_chat", { temporary: false })
    .then((chat) => {
      if (current("openChat")) return chat; // the user has gone elsewhere meanwhile
      moveDrafts(null, chat);
      openChat(chat);
      return chat;
    })
    .finally(() => (making = null));
  return making;
}

function subscribe() {
  // It fails only if the socket closes, and then the next connection asks again.
  call("open_chat", { chat: current("openChat") }).catch(() => {});
}

publish("openChat", (recall("chat", "sessionStorage") ?? recall("chat")) || null);

/** Starts the "transcript" feed, which sends changes only and so must be watched from its start. */
export function followOpenChat() {
  watch("connected", (connected) => connected && subscribe());
}
