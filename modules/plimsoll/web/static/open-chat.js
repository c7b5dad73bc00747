// Which chat this tab shows: the topic "openChat", null for a new one. A new tab starts at the last one.

import { keep, recall } from "./keep.js";
import { call, current, publish, watch } from "./live.js";

export function openChat(chat) {
  keep("chat", chat ?? "", "sessionStorage");
  keep("chat", chat);
  publish("openChat", chat);
  if (current("connected")) subscribe();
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
