import { mendSliders } from "./sliders.js";
import { watch } from "./live.js";
import { closeOnEscape, showPanel } from "./panels.js";

export function mount(root, props, trigger) {
  let showing;

  function showValuesInForce() {
    const unfinished = document.querySelectorAll("#sampling .option:has(textarea):has(.problem)");
    props.value = [...unfinished].map((box) => box.id).join(" ");
    setTimeout(() => trigger("select")); // once Gradio has the value
  }

  root.querySelector("button").onclick = () => showPanel("sampling", false);
  closeOnEscape("sampling");
  mendSliders(document.getElementById("sampling"));
  // Another tab may have changed the values meanwhile.
  document.addEventListener("visibilitychange", () => document.hidden || showValuesInForce());
  watch("parameters", (parameters) => {
    if (parameters.showing !== showing) showValuesInForce();
    showing = parameters.showing;
  });
}
