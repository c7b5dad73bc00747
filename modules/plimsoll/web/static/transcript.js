import { copy, iconButton } from "./dom.js";
import { Follower } from "./follow.js";
import { act, current, publish, watch } from "./live.js";
import { createMessage, updateMessage } from "./message.js";
import { followOpenChat, openChat } from "./open-chat.js";

export function mount(root) {
  const transcript = root.querySelector("#transcript");
  const earlier = root.querySelector("#earlier");
  const scroller = root.closest("#conversation");
  const nodes = new Map();

  const toEnd = iconButton("down", "Go to the end", () => follower.resume());
  Object.assign(toEnd, { id: "to-end", hidden: true });
  scroller.after(toEnd);
  const follower = new Follower(scroller, (following) => (toEnd.hidden = following || !nodes.size));
  // With no messages there is the offer of models, which is read from its top.
  const resized = new ResizeObserver(() => nodes.size && follower.keepUp());
  for (const each of [scroller, ...scroller.children]) resized.observe(each);

  function arrange({ chat, order, earlier: count, last }) {
    const wanted = new Set(order);
    for (const [id, node] of nodes) {
      if (wanted.has(id)) continue;
      node.remove();
      nodes.delete(id);
    }
    let next = null;
    for (const id of order.toReversed()) {
      const node = nodes.get(id);
      if (!node.isConnected) transcript.insertBefore(node, next);
      next = node;
    }
    earlier.hidden = !count;
    earlier.textContent = `Show earlier messages (${count})`;
    publish("conversation", { chat, empty: !order.length, ...last });
    // It was deleted in another tab, or belongs to another data folder.
    if (chat && !order.length && chat === current("openChat")) {
      publish("chatGone", chat);
      openChat(null);
    }
  }

  function apply({ outline, changes }) {
    follower.look();
    if (outline?.opening) {
      nodes.clear();
      transcript.replaceChildren();
    }
    const anchor = outline && !follower.following && transcript.firstChild;
    const anchorTop = anchor && anchor.getBoundingClientRect().top;
    for (const change of changes) {
      if (!nodes.has(change.id)) nodes.set(change.id, createMessage(change.role));
      updateMessage(nodes.get(change.id), change);
    }
    if (outline) arrange(outline);
    if (anchor) scroller.scrollTop += anchor.getBoundingClientRect().top - anchorTop;
    if (outline?.opening) follower.resume();
    else follower.keepUp();
    if (!nodes.size) scroller.scrollTop = 0;
  }

  earlier.onclick = () => act("show_earlier");
  transcript.addEventListener("click", ({ target }) => {
    if (target.dataset.action !== "copy-code") return;
    copy(target.closest(".code").querySelector("code").textContent, target);
  });
  watch("transcript", apply);
  watch("sent", () => follower.resume());
  followOpenChat();
}
