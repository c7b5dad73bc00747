// Labelled controls for the Set-up panel and its editors.

import { el, isComposing } from "./dom.js";

let made = 0;

/** `control` is named by `label` and described by `hint`. */
export function field(label, control, hint) {
  control.id ||= `field-${++made}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return el(
    "div.labelled",
    {},
    el("label", { for: control.id }, label),
    control,
    hint && el("p.hint", { id: `${control.id}-hint` }, hint),
  );
}

export function textBox(value, rows, attributes = {}) {
  const box = rows ? el("textarea.entry", { rows, dir: "auto", ...attributes }) : el("input.entry", { type: "text", dir: "auto", ...attributes });
  box.value = value ?? "";
  return box;
}

export function checkbox(label, checked) {
  const input = el("input", { type: "checkbox", checked });
  return Object.assign(el("label.check", {}, input, label), { input });
}

export function fold(title, open, ...children) {
  return el("details.folded", { open }, el("summary", {}, title), el("div.field-list", {}, children));
}

export function fileButton(label, { accept, multiple = false }, onFiles, style = "") {
  const input = el("input", { type: "file", accept, multiple, hidden: true });
  input.onchange = () => {
    const files = [...input.files];
    input.value = ""; // or the same file, mended and chosen again, would raise no event
    if (files.length) onFiles(files);
  };
  return [el(`button.button${style}`, { type: "button", onclick: () => input.click() }, label), input];
}

/** While there are `changes()`, Esc and the Close button `warn()` in place of closing the dialog. */
export function guardChanges(dialog, changes, warn) {
  const close = (event) => {
    event.preventDefault();
    if (changes()) warn();
    else dialog.close();
  };
  dialog.querySelector(".card-head button").onclick = close;
  // Not "cancel": that also comes from a file chooser, and a browser lets a page refuse it only once.
  dialog.addEventListener("keydown", (event) => event.key === "Escape" && !isComposing(event) && close(event));
}

export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
