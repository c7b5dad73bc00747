// Small questions, asked in place. Call `start` once one is on the page; `key` tells it from others.

import { button, el, isComposing } from "./dom.js";

export function askName(label, name, verb, answer, cancel) {
  const field = el("input", { type: "text", "aria-label": label, placeholder: label, value: name, dir: "auto" });
  const form = question(label, cancel, field, el("button.button.small.primary", { type: "submit" }, verb));
  form.onsubmit = (event) => {
    event.preventDefault();
    answer(field.value);
  };
  form.start = () => (field.focus(), field.select());
  return form;
}

export function confirmDeletion(name, confirm, cancel) {
  const words = el("span", {}, `Delete “${name}”?`);
  const form = question(`Delete ${name}`, cancel, words, button("Delete", confirm, ".small.danger"));
  form.start = () => form.lastChild.focus();
  return form;
}

function question(key, cancel, ...children) {
  const onkeydown = (event) => {
    if (event.key !== "Escape" || isComposing(event)) return;
    event.stopPropagation(); // it closes no panel and stops no reply
    cancel();
  };
  const form = el("form.short-question", { onkeydown }, children, button("Cancel", cancel, ".small.quiet"));
  return Object.assign(form, { key });
}
