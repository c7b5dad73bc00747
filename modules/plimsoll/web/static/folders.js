import { el, iconButton, refill } from "./dom.js";
import { act, watch } from "./live.js";

export function mount(root) {
  watch("library", ({ folders }) => refill(root.querySelector("#folders"), folders.map(row)));
}

function row({ path, removable }) {
  const remove = () => act("remove_folder", { path });
  return el("li", {}, el("code", {}, path), removable && iconButton("close", `Stop looking in ${path}`, remove));
}
