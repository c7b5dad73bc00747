import { el, iconButton } from "./dom.js";

/** A modal dialog, which is removed when it closes. The focus then goes back to where it was. */
export function openDialog(title, ...children) {
  const dialog = el(
    "dialog.dialog",
    { "aria-label": title },
    el("div.card-head", {}, el("h2", {}, title), iconButton("close", "Close", () => dialog.close())),
    el("div.dialog-body", {}, ...children),
  );
  dialog.addEventListener("close", () => dialog.remove());
  // Its keys are its own: Esc closes it, and stops no reply.
  dialog.addEventListener("keydown", (event) => event.stopPropagation());
  document.getElementById("shell").append(dialog);
  dialog.showModal();
  return dialog;
}
