import { el } from "./dom.js";
import { icon } from "./icons.js";

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Without `open` it is still being read, or could not be. */
export function chip({ id, key, name, characters, pages, error }, open) {
  const size = () => (pages ? counted(pages, "page") : counted(characters ?? 0, "character"));
  const state = error ? "failed" : open ? "ready" : "loading";
  const label = { failed: "Could not be read", loading: "Reading…" }[state] ?? size();
  const attributes = { type: "button", title: name, disabled: !open, "data-key": `open ${id ?? key}`, onclick: open };
  const words = el("span.chip-text", {}, el("bdi.chip-name", {}, name), el("span.chip-size", {}, label));
  return el("div.chip", { "data-state": state }, el("button.chip-body", attributes, icon("document"), words));
}
