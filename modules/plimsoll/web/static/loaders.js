import { el, fill, note } from "./dom.js";
import { watch } from "./live.js";

const STATES = { ready: "Ready", pending: "Getting ready", missing: "Not available" };

export function mount(root) {
  watch("loaders", (loaders) => fill(root.querySelector("#loaders"), loaders.map(row)));
}

function row({ name, state, reason, notice }) {
  return el(
    "li",
    { "data-state": state },
    el("div.card-head", {}, el("span.choice-name", {}, name), el("span.eyebrow", {}, el("span.dot"), STATES[state])),
    el("p.hint", {}, reason),
    note(notice),
  );
}
