import { button, el, iconButton, refill } from "./dom.js";
import { keep } from "./keep.js";
import { call, current, publish, watch } from "./live.js";
import { openChat } from "./open-chat.js";
import { closeOnEscape, showPanel } from "./panels.js";

const DAY_MS = 24 * 60 * 60 * 1000;

export function mount(root) {
  const list = root.querySelector(".chat-list");
  const newChat = root.querySelector("#new-chat");
  let doomed = null; // the chat whose deletion awaits a yes

  function draw() {
    const chats = current("chats") ?? [];
    const rows = chats.map((chat, index) => {
      const period = periodOf(chat);
      const heading = (index === 0 || period !== periodOf(chats[index - 1])) && el("h2", {}, period);
      return [heading, chat.id === doomed ? question(chat) : row(chat)];
    });
    refill(list, rows.length ? rows : el("p.hint", {}, "Your chats will be listed here."));
  }

  function row(chat) {
    const open = chat.id === current("openChat");
    const attributes = { type: "button", title: chat.title, "aria-current": open && "true", "data-key": chat.id };
    return el(
      "div.chat-row",
      {},
      el("button.chat-title", { ...attributes, onclick: () => choose(chat.id) }, chat.title),
      iconButton("delete", `Delete ${chat.title}`, () => ask(chat.id, "Keep"), `delete ${chat.id}`),
    );
  }

  function question(chat) {
    return el(
      "div.chat-question",
      { role: "group", "aria-label": `Delete ${chat.title}?` },
      el("span", {}, chat.title),
      button("Delete", () => remove(chat.id), ".small.danger"),
      button("Keep", () => ask(null, chat.id), ".small"),
    );
  }

  function ask(chat, keyToFocus) {
    doomed = chat;
    draw();
    list.querySelector(`[data-key="${keyToFocus}"]`)?.focus();
  }

  async function remove(chat) {
    try {
      await call("delete_chat", { chat });
    } catch (error) {
      return publish("problem", error.message);
    }
    if (current("openChat") === chat) openChat(null);
    keep(`draft.${chat}`, null);
    newChat.focus();
  }

  newChat.onclick = () => choose(null);
  root.querySelector(".scrim").onclick = () => showPanel("sidebar", false);
  closeOnEscape("sidebar");
  watch("chats", draw);
  watch("openChat", draw);
}

function choose(chat) {
  openChat(chat);
  showPanel("sidebar", false);
  document.getElementById("message").focus();
}

function periodOf(chat) {
  const daysAgo = (new Date().setHours(0, 0, 0, 0) - chat.updatedAt * 1000) / DAY_MS;
  if (daysAgo <= 0) return "Today";
  if (daysAgo <= 1) return "Yesterday";
  return daysAgo <= 7 ? "Last 7 days" : "Earlier";
}
