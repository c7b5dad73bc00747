import { closeOnEscape, showPanel } from "./panels.js";

export function mount(root, props, trigger) {
  root.querySelector("button").onclick = () => showPanel("sampling", false);
  closeOnEscape("sampling");
  // Another tab may have changed the values meanwhile.
  document.addEventListener("visibilitychange", () => document.hidden || trigger("select"));
}
