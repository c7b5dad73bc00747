// Editing a message where it stands. What is typed is kept, as a draft is, until it is saved or given up.

import { button, el, fill, fitToText, isComposing, problem } from "./dom.js";
import { draftOf, keepDraft } from "./drafts.js";
import { call, current, publish } from "./live.js";
import { begin } from "./message-commands.js";

export function resumeEditing(node) {
  if (node.change.state !== "streaming" && draftOf(current("openChat"), `edit.${node.change.id}`)) edit(node);
}

export function startEditing(node) {
  const box = node.querySelector(".editor textarea") ?? edit(node);
  publish("editing", true);
  fitToText(box);
  box.focus();
  box.setSelectionRange(box.value.length, box.value.length);
}

function edit(node) {
  const [chat, { id: message, role, text }] = [current("openChat"), node.change];
  const kind = `edit.${message}`;
  const box = el("textarea", { "aria-label": "Edit the message", dir: "auto", rows: 1 }, draftOf(chat, kind) || text);
  const feedback = el("div.feedback");

  function close(focus) {
    keepDraft(chat, "", kind);
    editor.remove();
    node.classList.remove("editing");
    focus?.focus();
  }

  async function submit(action, more = {}) {
    try {
      await call(action, { chat, message, text: box.value, ...more });
    } catch (error) {
      return fill(feedback, problem(error.message));
    }
    close(document.getElementById("message"));
    if (action === "edit_and_send") publish("writing", chat);
  }

  const cancel = () => close(node.querySelector('[data-key="Edit"]'));
  const save = () => submit("edit_message");
  const send = role === "user" && (() => submit("edit_and_send", { begin: begin() }));
  const buttons = [
    el("span.keys", {}, "The old version is kept."),
    button("Cancel", cancel, ".quiet"),
    button("Save", save, send ? "" : ".primary"),
    send && button("Send", send, ".primary"),
  ];
  const editor = el("div.editor.writing-box", {}, box, feedback, el("div.toolbar", {}, buttons));
  editor.onkeydown = (event) => {
    if (isComposing(event)) return;
    if (event.key === "Escape") cancel();
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) (send || save)();
    else return;
    event.preventDefault();
  };
  box.oninput = () => {
    keepDraft(chat, box.value, kind);
    fitToText(box);
  };
  node.classList.add("editing");
  node.querySelector(".content").after(editor);
  requestAnimationFrame(() => fitToText(box));
  return box;
}
