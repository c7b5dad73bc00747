import { copy, el, iconButton } from "./dom.js";
import { Follower } from "./follow.js";
import { addFunctionsButton } from "./functions.js";
import { act, current, publish, watch } from "./live.js";
import { placeColumn } from "./message-column.js";
import { resumeEditing, startEditing } from "./message-editor.js";
import { createMessage, showSpeaker, updateMessage } from "./message.js";
import { followOpenChat, openChat } from "./open-chat.js";
import { forgetMessage } from "./slots.js";

export function mount(root) {
  const transcript = root.querySelector("#transcript");
  const earlier = root.querySelector("#earlier");
  const scroller = root.closest("#conversation");
  const nodes = new Map();
  const horizon = drawHorizon();
  let marked = null; // the ranges that the marks show

  const toEnd = iconButton("down", "Go to the end", () => follower.resume());
  Object.assign(toEnd, { id: "to-end", hidden: true });
  scroller.after(toEnd);
  const showToEnd = (following) => {
    const hidden = following || !nodes.size;
    if (toEnd.hidden !== hidden) toEnd.hidden = hidden;
  };
  // The offer of another model stands below the reason why the last one failed.
  const reasonAboveOffer = () =>
    scroller.querySelector("#welcome > .offer:not(:empty)") && transcript.lastElementChild?.querySelector(".problem");
  const follower = new Follower(scroller, showToEnd, reasonAboveOffer);
  // With no messages there is the offer of models, which is read from its top.
  const resized = new ResizeObserver(() => nodes.size && follower.keepUp());
  for (const each of [scroller, ...scroller.children]) resized.observe(each);

  function keepOnly(ids) {
    for (const [id, node] of nodes) {
      if (ids.has(id)) continue;
      node.remove();
      nodes.delete(id);
      forgetMessage(node);
    }
  }

  function arrange({ order, columns, earlier: hasEarlier, standing }) {
    const focused = transcript.contains(document.activeElement) && document.activeElement;
    const versions = focused && focused.closest(".turn")?.change.versions;
    keepOnly(new Set(order));
    let next = null;
    for (const id of order.toReversed()) {
      const node = nodes.get(id);
      if (!node.isConnected) resumeEditing(transcript.insertBefore(node, next));
      next = node;
    }
    if (focused && !focused.isConnected) refocus(focused.dataset.key, versions);
    earlier.hidden = !hasEarlier;
    publish("conversation", standing);
    for (const [id, node] of nodes) placeColumn(node, columns[id]);
    root.closest("#chat-tab").classList.toggle("comparing", Object.keys(columns).length > 0);
    // It was deleted in another tab, was temporary, or belongs to another data folder.
    if (standing.chat && !standing.summary && standing.chat === current("openChat")) {
      publish("chatGone", standing.chat);
      openChat(null);
    }
  }

  /** The same control of the version that took the message's place, or else the composer. */
  function refocus(key = "", versions = []) {
    const successor = versions.map((id) => nodes.get(id)).find(Boolean);
    const control = successor?.querySelector(`[data-key="${CSS.escape(key)}"]`);
    (control ?? document.getElementById("message")).focus({ preventScroll: true });
  }

  /** By the prompt of the newest reply that knows. */
  function markUnseen(force) {
    let knowing = transcript.lastElementChild;
    while (knowing && !(knowing.change?.unseen && !knowing.matches(".passed-over"))) knowing = knowing.previousElementSibling;
    const ranges = knowing?.change.unseen ?? [];
    if (!force && String(ranges) === marked) return;
    marked = String(ranges);
    for (const [id, node] of nodes) {
      node.classList.toggle("unseen", ranges.some(([first, last]) => first <= id && id <= last));
    }
    let last = nodes.get(ranges.at(-1)?.[1]);
    if (last?.dataset.side === "first") last = transcript.querySelector(`[data-id="${last.dataset.id}"] ~ .turn`);
    if (!last) horizon.remove();
    else if (last.nextSibling !== horizon) last.after(horizon);
  }

  function showSought() {
    const node = nodes.get(current("sought"));
    if (!node || current("conversation").chat !== current("openChat")) return;
    publish("sought", null);
    transcript.querySelector(".sought")?.classList.remove("sought");
    node.classList.add("sought");
    node.scrollIntoView({ block: "center" });
    follower.look();
  }

  function apply({ outline, changes = [], suggestion }) {
    follower.look();
    if (outline?.opening) keepOnly(new Set());
    const anchor = outline && !follower.following && nodes.get(outline.order.find((id) => nodes.has(id)));
    const anchorTop = anchor && anchor.getBoundingClientRect().top;
    for (const change of changes) {
      if (!nodes.has(change.id)) nodes.set(change.id, createMessage(change));
      updateMessage(nodes.get(change.id), change);
    }
    if (outline) arrange(outline);
    markUnseen(Boolean(outline));
    if (anchor) scroller.scrollTop += anchor.getBoundingClientRect().top - anchorTop;
    if (outline?.opening) follower.resume();
    else follower.keepUp();
    if (!nodes.size) scroller.scrollTop = 0;
    if (outline) showSought();
    if (suggestion) publish("suggestion", suggestion);
  }

  earlier.onclick = () => act("show_earlier");
  const nearTop = (seen) => seen.at(-1).isIntersecting && !follower.following && earlier.click();
  new IntersectionObserver(nearTop, { root: scroller, rootMargin: "300px" }).observe(earlier);
  transcript.addEventListener("click", ({ target }) => {
    if (target.closest('.turn:not([data-state="streaming"]) summary')) follower.pause();
    if (target.dataset.action !== "copy-code") return;
    copy(target.closest(".code").querySelector("code").textContent, target);
  });
  watch("transcript", apply);
  watch("speakers", () => nodes.forEach(showSpeaker));
  for (const topic of ["sent", "writing"]) watch(topic, () => follower.resume());
  watch("editing", () => follower.pause());
  watch("editLast", () => {
    const node = [...transcript.querySelectorAll(".turn.user")].at(-1);
    if (node) startEditing(node);
  });
  addFunctionsButton();
  followOpenChat();
}

function drawHorizon() {
  const story = el("button", { type: "button", "data-open": "context" }, "Story so far");
  return el("p.horizon", {}, el("span", {}, "The model no longer sees the marked messages above. ", story));
}
