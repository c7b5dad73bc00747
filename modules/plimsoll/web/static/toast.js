// A passing word on what was just done, with a way to undo it.

import { button, el, iconButton } from "./dom.js";

const SHOWN_MS = 20_000;

export function toast(text, undo) {
  const dismiss = () => {
    if (node.contains(document.activeElement)) document.getElementById("message").focus();
    node.remove();
  };
  const undoButton = undo && button("Undo", () => (dismiss(), undo()), ".small");
  const node = el("div.toast", {}, el("span", {}, text), undoButton, iconButton("close", "Dismiss", dismiss));
  const expire = () => (node.matches(":hover, :has(:focus-visible)") ? setTimeout(expire, SHOWN_MS) : dismiss());
  setTimeout(expire, SHOWN_MS);
  document.getElementById("toasts").append(node);
  undoButton?.focus(); // the control that had the focus is gone with what was deleted
}
