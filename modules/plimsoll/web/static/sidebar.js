import { chatMenu, chooseChat, exportChats, importChats, startTemporaryChat } from "./chat-commands.js";
import { button, el, isComposing, refill } from "./dom.js";
import { act, current, publish, watch } from "./live.js";
import { bindMenu, menuButton } from "./menu.js";
import { closeOnEscape, foldSidebar } from "./panels.js";

const DAY_MS = 24 * 60 * 60 * 1000;
const STEPS = { ArrowDown: 1, ArrowUp: -1 };

export function mount(root) {
  const list = root.querySelector(".chat-list");
  const field = root.querySelector("#search-chats");
  const picker = root.querySelector("#import-chats");
  const more = button("Show more", () => act("show_more_chats"), ".quiet.small");
  let nodes = new Map(); // by what each shows, so that a change leaves the other rows alone
  let searching = false;

  function drawList() {
    const { chats = [], more: hasMore } = current("chats") ?? {};
    const known = nodes;
    const kept = (state, make) => {
      const key = JSON.stringify(state);
      return nodes.set(key, known.get(key) ?? make()).get(key);
    };
    nodes = new Map();
    const rows = chats.flatMap((chat, index) => {
      const group = groupOf(chat);
      const heading = (index === 0 || group !== groupOf(chats[index - 1])) && kept(group, () => el("h2", {}, group));
      return [heading, kept([chat.id, chat.title, chat.pinned, chat.busy], () => chatRow(chat))];
    });
    const empty = el("p.hint", {}, "Your chats will be listed here.");
    arrange(list, rows.length ? [...rows, hasMore && more].filter(Boolean) : [empty]);
    markOpen();
  }

  /** One search at a time: what is typed meanwhile is sought next. */
  async function search() {
    const query = field.value;
    searching = true;
    const hits = (await act("search_chats", { query })) ?? [];
    searching = false;
    if (field.value !== query) return draw();
    const count = hits.length ? `${hits.length} found` : "No chat has these words.";
    root.querySelector("[role=status]").textContent = count;
    refill(list, hits.length ? [el("h2", {}, "Found"), hits.map(hitRow)] : el("p.hint", {}, count));
    markOpen();
  }

  function draw() {
    if (!field.value.trim()) drawList();
    else if (!searching) search();
  }

  function markOpen() {
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    list.querySelector(`[data-key="${CSS.escape(current("openChat"))}"]`)?.setAttribute("aria-current", "true");
  }

  root.querySelector("#sidebar").addEventListener("keydown", (event) => {
    const stops = [field, ...list.querySelectorAll(".chat-title")];
    const at = stops.indexOf(event.target);
    if (at < 0 || isComposing(event)) return;
    if (event.key in STEPS) stops[at + STEPS[event.key]]?.focus();
    else if (at === 0 && event.key === "Enter" && field.value) stops[1]?.click();
    else if (at === 0 && event.key === "Escape" && field.value) draw((field.value = ""));
    else return;
    event.preventDefault();
    event.stopImmediatePropagation();
  });
  field.oninput = draw;
  picker.onchange = () => importChats(picker.files[0]).finally(() => (picker.value = ""));
  root.querySelector("#new-chat").onclick = () => chooseChat(null);
  root.querySelector("#new-temporary-chat").onclick = startTemporaryChat;
  root.querySelector(".scrim").onclick = foldSidebar;
  bindMenu(root.querySelector("#chats-menu"), () => [
    { label: "Import chats", icon: "upload", run: () => picker.click() },
    { label: "Export all as JSON", icon: "download", run: () => exportChats(null, false) },
    { label: "Export all as Markdown", icon: "download", run: () => exportChats(null, true) },
  ]);
  new IntersectionObserver((seen) => seen.at(-1).isIntersecting && more.click()).observe(more);
  closeOnEscape("sidebar");
  watch("chats", draw);
  watch("openChat", markOpen);
}

/** Moves only what is out of place, so that the focus, and a click that has begun, stay where they are. */
function arrange(list, wanted) {
  const focused = list.contains(document.activeElement) && document.activeElement.dataset.key;
  const staying = new Set(wanted);
  for (const node of [...list.children]) if (!staying.has(node)) node.remove();
  wanted.forEach((node, index) => list.children[index] === node || list.insertBefore(node, list.children[index] ?? null));
  if (focused) list.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

function chatRow(chat) {
  const attributes = { type: "button", title: chat.title, "data-key": chat.id, onclick: () => chooseChat(chat.id) };
  return el(
    "div.chat-row",
    {},
    el("button.chat-title", attributes, chat.title),
    chat.busy && el("span.dot", { role: "img", "aria-label": "Writing", title: "A reply is being written" }),
    menuButton(`Options for ${chat.title}`, () => chatMenu(chat), `options ${chat.id}`),
  );
}

function hitRow({ id: chat, title, message, excerpt: [before, match, after] }) {
  const onclick = () => {
    chooseChat(chat);
    if (message === null) return;
    publish("sought", message);
    act("reveal_message", { chat, message });
  };
  const excerpt = message !== null && el("span.excerpt", {}, before, el("mark", {}, match), after);
  return el("div.chat-row", {}, el("button.chat-title", { type: "button", "data-key": chat, onclick }, title, excerpt));
}

function groupOf(chat) {
  if (chat.temporary) return "Temporary";
  if (chat.pinned) return "Pinned";
  const daysAgo = (new Date().setHours(0, 0, 0, 0) - chat.updatedAt * 1000) / DAY_MS;
  if (daysAgo <= 0) return "Today";
  if (daysAgo <= 1) return "Yesterday";
  return daysAgo <= 7 ? "Last 7 days" : "Earlier";
}
