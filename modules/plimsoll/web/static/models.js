// The list of models. Its value, for Gradio's listeners, is the chosen one's key.

import { details, el, refill } from "./dom.js";
import { serving } from "./engine.js";
import { act, current, watch } from "./live.js";

const NONE = "None yet. Download one, or add a folder that holds some.";

export function mount(root, props, trigger) {
  const list = root.querySelector("#models");
  const unlisted = new Map(); // kept after an unload, so that they can be loaded again
  let chosen = "";

  function choose(key) {
    props.value = chosen = key;
    trigger("select");
  }

  function row({ key, name, details: facts, problem }) {
    const radio = { type: "radio", name: "model", checked: key === chosen, "data-key": key };
    const text = [el("span.choice-name", {}, name), details(facts), problem && el("span.fault", {}, problem)];
    const input = el("input", { ...radio, onchange: () => choose(key) });
    return el("label.model", {}, input, el("span.choice-text", {}, text));
  }

  watch("library", (library) => {
    for (const model of library.unlisted) unlisted.set(model.key, model);
    const models = [...unlisted.values(), ...library.models];
    const inUse = serving(current("engine"))?.name ?? current("engine")?.remembered;
    const wishes = [(each) => each.key === chosen, (each) => each.name === inUse, (each) => !each.problem];
    choose(wishes.map((wish) => models.find(wish)).find(Boolean)?.key ?? "");
    refill(list, models.length ? models.map(row) : el("p.hint", {}, NONE));
  });
  // A loader that has just been installed may now be the automatic choice.
  let states;
  watch("loaders", (loaders) => {
    const now = loaders.map((loader) => loader.state).join();
    if (states && now !== states) trigger("select");
    states = now;
  });

  const rescan = () => act("rescan");
  root.querySelector("button").onclick = rescan;
  document.getElementById("model-tab-button").addEventListener("click", rescan);
  rescan();
}
