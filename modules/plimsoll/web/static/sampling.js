import { closeOnEscape, showPanel } from "./panels.js";

export function mount(root) {
  root.querySelector("button").onclick = () => showPanel("sampling", false);
  closeOnEscape("sampling");
}
