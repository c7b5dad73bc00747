// What can be done to a message of the open chat. With no message named, it is the last one.

import { draftOf } from "./drafts.js";
import { act, call, current, publish } from "./live.js";
import { openChat } from "./open-chat.js";
import { toast } from "./toast.js";

/** What the user has asked replies to start with. */
export const begin = () => draftOf(current("openChat"), "begin");

/** A refusal is shown by the composer. */
async function ask(action, values, then = () => {}) {
  const chat = current("openChat");
  if (!chat) return;
  try {
    then(await call(action, { chat, ...values }), chat);
  } catch (error) {
    publish("refusal", error.message);
  }
}

const follow = (_, chat) => publish("writing", chat);

export function stop() {
  const { chat, running } = current("conversation") ?? {};
  if (running) act("stop", { chat });
}

export function regenerate(message = null) {
  ask("regenerate", { message, begin: begin() }, follow);
}

export function continueReply(message = null) {
  ask("continue_reply", { message }, follow);
}

export function selectVersion(message) {
  ask("select_version", { message });
}

export function pinMessage(message, pinned) {
  ask("pin_message", { message, pinned });
}

export function branchOff(message) {
  ask("branch_off", { message }, (chat) => {
    openChat(chat);
    document.getElementById("message").focus();
  });
}

export function deleteMessage(message) {
  ask("delete_message", { message }, (_, chat) => {
    toast("Message deleted", () => act("restore_message", { chat, message }));
  });
}
