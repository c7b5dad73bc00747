import { showDiagnosis } from "./diagnosis.js";
import { el, iconButton, openTab, redraw } from "./dom.js";
import { dormant, failedLoad, serving } from "./engine.js";
import { applyExtensions } from "./extension-effects.js";
import { showIndicators } from "./indicators.js";
import { current, publish, watch } from "./live.js";

const OFFLINE = "Plimsoll is not answering. The page will reconnect as soon as it is running again.";

export function mount(root) {
  const model = root.querySelector("#model-state");
  model.onclick = () => openTab("model");
  for (const topic of ["connected", "engine"]) watch(topic, () => showModel(model));
  showIndicators(root.querySelector("#memory"), root.querySelector("#memory-details"));
  watch("engine", (engine) => showLeaving(root.querySelector("#leaving"), engine));
  applyExtensions();
  showDiagnosis(root.querySelector("#diagnosis"));
  for (const topic of ["connected", "engine", "problem"]) {
    watch(topic, () => showBanners(root.querySelector("#banners")));
  }
}

function showModel(node) {
  if (!current("engine")) return;
  const [state, name, words] = current("connected") ? describe(current("engine")) : ["idle", "Not connected", ""];
  node.dataset.state = state;
  node.title = serving(current("engine"))?.error ?? "Go to the Model tab";
  node.querySelector(".name").textContent = name;
  node.querySelector(".state").textContent = words;
}

function describe(engine) {
  const backend = serving(engine) ?? failedLoad(engine);
  if (!backend) return dormant(engine) ? ["idle", dormant(engine), "Loads when needed"] : ["idle", "No model", ""];
  const fraction = backend.stage?.fraction;
  const words = {
    loading: fraction == null ? "Loading" : `Loading ${Math.round(fraction * 100)}%`,
    ready: backend.leaving ? "Remote" : "Ready",
    crashed: backend.leaving ? "Not answering" : "Crashed",
    resting: "Resting",
    failed: "Failed to load",
    closed: "Unloaded",
  };
  return [backend.state, backend.name, words[backend.state]];
}

/** It cannot be dismissed, and shows on every tab. */
function showLeaving(node, engine) {
  const guest = engine.guests.find((each) => each.leaving);
  const text = serving(engine)?.leaving ?? (guest && `When you ask ${guest.name}: ${guest.leaving}`);
  redraw(node, text ?? null, () => text);
}

function showBanners(node) {
  const lasting = [current("connected") === false && OFFLINE, current("engine")?.settingsProblem];
  const passing = current("problem");
  const banner = (text, control) => text && el("div.banner", { role: "alert" }, el("p", {}, text), control);
  redraw(node, [lasting, passing], () => [
    ...lasting.map((text) => banner(text)),
    banner(passing, iconButton("close", "Dismiss", () => publish("problem", null))),
  ]);
}
