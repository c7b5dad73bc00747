// Building blocks. Strings given to `el` become text nodes, never markup.

import { icon } from "./icons.js";

export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  fill(node, ...children);
  return node;
}

/** Replaces the children. Lists are flattened, and what is false, null or empty is left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(2).filter(Boolean));
}

/** As `fill`, but if a control with a `data-key` had the focus, its successor gets it. */
export function refill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(node, ...children);
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Redraws only when `state` differs, so that a progress report cannot take a button from under a click. */
export function redraw(node, state, draw) {
  const drawn = JSON.stringify(state);
  if (node.drawn === drawn) return;
  node.drawn = drawn;
  refill(node, draw());
}

export function iconButton(name, label, onclick, key = label) {
  const attributes = { type: "button", title: label, "aria-label": label, "data-key": key, onclick };
  return el("button.tool", attributes, icon(name));
}

export function button(label, onclick, style = "") {
  return el(`button.button${style}`, { type: "button", "data-key": label, onclick }, label);
}

export function note(text) {
  return text && el("p.notice", {}, text);
}

export function problem(text) {
  return text && el("p.notice.problem", { role: "alert" }, text);
}

export function details(items) {
  return el("span.details", {}, items.filter(Boolean).map((item) => el("span", {}, item)));
}

export function progress(stage) {
  const bar = el("progress", { "aria-label": "Progress" });
  const node = el("div.stage", {}, el("span.stage-label"), el("span.stage-figure"), bar);
  showStage(node, stage);
  return node;
}

/** Updates the `progress` that is, or is within, `node`. */
export function showStage(node, stage) {
  const bar = node.querySelector("progress");
  if (!bar) return;
  const known = stage?.fraction != null;
  node.querySelector(".stage-label").textContent = stage?.label ?? "Starting";
  node.querySelector(".stage-figure").textContent = known ? `${Math.round(stage.fraction * 100)}%` : "";
  if (known) bar.value = stage.fraction;
  else bar.removeAttribute("value");
}

/** Makes a textarea as high as its text. */
export function fitToText(box) {
  box.style.height = "auto";
  if (box.value && box.scrollHeight) box.style.height = `${box.scrollHeight}px`;
}

export function isComposing(event) {
  return event.isComposing || event.keyCode === 229; // Safari ends a composition before its Enter
}

export function onEnter(field, handler) {
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !isComposing(event) && !event.repeat) handler();
  });
}

/** Esc, anywhere on the page, while `node` is on show. */
export function onEscape(node, handler) {
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !isComposing(event) && node.getClientRects().length) handler();
  });
}

export async function copy(text, control) {
  if (navigator.clipboard) await navigator.clipboard.writeText(text);
  else copyWithoutTls(text);
  control.classList.add("copied");
  setTimeout(() => control.classList.remove("copied"), 1500);
}

/** Browsers keep the clipboard interface from a page that another computer serves over plain HTTP. */
function copyWithoutTls(text) {
  const supply = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply, { once: true });
  document.execCommand("copy");
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function openTab(name) {
  document.getElementById(`${name}-tab-button`).click();
}
