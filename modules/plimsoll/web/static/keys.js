// The Chat tab's keys, and the list of them.

import { chooseChat } from "./chat-commands.js";
import { openDialog } from "./dialog.js";
import { el, isComposing } from "./dom.js";
import { continueReply, regenerate, stop } from "./message-commands.js";
import { revealSidebar } from "./panels.js";

const IS_APPLE = /Mac|iPhone|iPad/.test(navigator.platform);
const [CTRL, ALT] = IS_APPLE ? ["⌘", "⌥"] : ["Ctrl", "Alt"];
export const HINTS = { regenerate: `${CTRL}+Enter`, continue: `${ALT}+Enter`, list: `${CTRL}+/` };

const LISTS = {
  Chat: [
    ["Send", "Enter"],
    ["Start a new line", "Shift+Enter"],
    ["Stop the reply", "Esc"],
    ["Regenerate the last reply", HINTS.regenerate],
    ["Continue the last reply", HINTS.continue],
    ["Edit your last message, from an empty box", "↑"],
    ["Go to the message box", "Shift+Esc"],
    ["Search chats", `${CTRL}+K`],
    ["New chat", `${CTRL}+Shift+O`],
    ["Show this list", HINTS.list],
  ],
  "While editing a message": [
    ["Send, or save a reply", `${CTRL}+Enter`],
    ["Cancel", "Esc"],
  ],
  Notebook: [
    ["Continue at the end", `${CTRL}+Enter`],
    ["Continue at the cursor", `${CTRL}+Shift+Enter`],
    ["Retry the last continuation", `${ALT}+Enter`],
    ["Undo", `${CTRL}+Z`],
    ["Redo", `${CTRL}+Shift+Z`],
    ["Stop", "Esc"],
  ],
};

export function showKeys() {
  const row = ([does, keys]) => el("div", {}, el("dt", {}, does), el("dd", {}, keys.split("+").map(cap)));
  const cap = (key) => el("kbd", {}, key);
  const lists = Object.entries(LISTS).map(([name, rows]) => [el("h3", {}, name), el("dl.key-list", {}, rows.map(row))]);
  const dialog = openDialog("Keyboard shortcuts", ...lists);
  dialog.classList.add("narrow");
  dialog.lastChild.tabIndex = 0; // it may scroll, and holds no control
}

/** All but the list work only while `node` is on show. */
export function bindKeys(node) {
  document.addEventListener("keydown", (event) => {
    if (isComposing(event) || event.defaultPrevented || document.querySelector("dialog[open]")) return;
    const typing = event.target.matches("input, textarea, select, [contenteditable]");
    const asksForList = event.ctrlKey || event.metaKey ? event.key === "/" : event.key === "?" && !typing;
    const inOtherField = typing && !event.target.closest("#composer");
    const command = asksForList ? showKeys : node.offsetParent && commandFor(event, inOtherField);
    if (!command) return;
    event.preventDefault();
    if (!event.repeat) command();
  });
}

function commandFor({ key = "", shiftKey, altKey, ctrlKey, metaKey }, inOtherField) {
  if (key === "Escape") return shiftKey ? () => document.getElementById("message").focus() : stop;
  if (key === "Enter" && inOtherField) return null;
  if (!ctrlKey && !metaKey) return key === "Enter" && altKey && continueReply;
  if (key === "Enter") return regenerate;
  if (key.toLowerCase() === "o" && shiftKey) return () => chooseChat(null);
  return key === "k" && searchChats;
}

function searchChats() {
  revealSidebar();
  document.getElementById("search-chats").focus();
  document.getElementById("search-chats").select();
}
