// The list of models. Its value, for Gradio's listeners, is the chosen one's name.

import { details, el, refill } from "./dom.js";
import { serving } from "./engine.js";
import { act, current, watch } from "./live.js";

const NONE = "None yet. Download one, or add a folder that holds some.";

export function mount(root, props, trigger) {
  const list = root.querySelector("#models");
  let chosen = "";

  function choose(name) {
    props.value = chosen = name;
    trigger("select");
  }

  function row({ name, details: facts, problem }) {
    const radio = { type: "radio", name: "model", checked: name === chosen, "data-key": name };
    return el(
      "label.model",
      {},
      el("input", { ...radio, onchange: () => choose(name) }),
      el("span.choice-text", {}, el("span.choice-name", {}, name), details(facts), problem && el("span.fault", {}, problem)),
    );
  }

  watch("library", ({ models }) => {
    const engine = current("engine");
    const names = models.map((model) => model.name);
    const wishes = [chosen, serving(engine)?.name, engine?.remembered];
    choose(wishes.find((name) => names.includes(name)) ?? models.find((model) => !model.problem)?.name ?? "");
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
