// The list of models. Its value, for Gradio's listeners, is the chosen one's key.

import { details, el, redraw, refill } from "./dom.js";
import { serving } from "./engine.js";
import { act, current, publish, watch } from "./live.js";
import { planOnShow } from "./load-form.js";
import { verdictTag } from "./plan-parts.js";

const NONE = "None yet. Download one, or add a folder that holds some.";

export function mount(root, props, trigger) {
  const [list, filter, noMatch] = ["#models", "#model-filter", "#no-match"].map((id) => root.querySelector(id));
  const unlisted = new Map(); // kept after an unload, so that they can be loaded again
  let models = [];
  let chosen = null;
  let awaited = null; // the path of a model to choose as soon as it is in the list

  function choose(model) {
    props.value = chosen = model?.key ?? "";
    publish("chosen", model);
    trigger("select");
  }

  function row(model) {
    const { key, name, path, details: facts, context, problem } = model;
    const radio = { type: "radio", name: "model", checked: key === chosen, "data-key": key };
    const line = details([...facts.slice(0, -1), context, facts.at(-1)]);
    const head = el("span.model-head", {}, el("span.choice-name", {}, name), el("span.fit"));
    const text = [head, line, problem && el("span.fault", {}, problem)];
    const input = el("input", { ...radio, onchange: () => choose(model) });
    const words = [name, ...facts].join(" ").toLowerCase();
    return el("label.model", { "data-path": path, "data-words": words }, input, el("span.choice-text", {}, text));
  }

  function showVerdicts() {
    for (const node of list.querySelectorAll(".model")) {
      // The chosen one goes by the form, so that the two never disagree.
      const planned = node.querySelector("input").dataset.key === planOnShow()?.model && planOnShow().verdict;
      const verdict = planned || current("verdicts")?.[node.dataset.path];
      redraw(node.querySelector(".fit"), verdict ?? null, () => verdictTag(verdict));
    }
  }

  function applyFilter() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const rows = [...list.querySelectorAll(".model")];
    for (const node of rows) node.hidden = !words.every((word) => node.dataset.words.includes(word));
    noMatch.hidden = !rows.length || rows.some((node) => !node.hidden);
  }

  function draw() {
    const inUse = serving(current("engine"))?.name ?? current("engine")?.remembered;
    const wishes = [(each) => each.key === chosen, (each) => each.name === inUse, (each) => !each.problem];
    const followed = models.find((each) => each.path === awaited);
    const model = followed ?? wishes.map((wish) => models.find(wish)).find(Boolean);
    if (followed) awaited = null;
    // Choosing again would undo what has been entered.
    const changed = followed || (model?.key ?? "") !== chosen;
    if (changed) choose(model);
    refill(list, models.length ? models.map(row) : el("p.hint", {}, NONE));
    filter.hidden = !models.length;
    showVerdicts();
    applyFilter();
    const checked = changed && list.querySelector(".model:has(:checked)");
    if (checked) list.scrollTop = checked.offsetTop - list.clientHeight / 2;
  }

  watch("library", (library) => {
    for (const model of library.unlisted) unlisted.set(model.key, model);
    models = [...unlisted.values(), ...library.models];
    draw();
    act("judge_models");
  });
  watch("verdicts", showVerdicts);
  let planned;
  watch("plan", ({ model, verdict }) => {
    if (`${model} ${verdict}` !== planned) showVerdicts();
    planned = `${model} ${verdict}`;
  });
  filter.oninput = applyFilter;
  onLoadFromElsewhere((path) => {
    awaited = path;
    if (current("library")) draw();
  });
  // A loader that has just been installed may now be the automatic choice.
  let [states, outdated] = [null, false];
  // Waits for the chosen model's options, since asking for them again would undo what is entered meanwhile.
  function rearrange() {
    if (!outdated || current("form")?.model !== chosen) return;
    outdated = false;
    trigger("input");
  }
  watch("form", rearrange);
  watch("loaders", (loaders) => {
    const now = loaders.map((loader) => loader.state).join();
    if (states && now !== states) outdated = true;
    rearrange();
    // An extension's loader brings files of its own to the list, and takes them away.
    if (states && loaders.length !== states.split(",").length) rescan();
    states = now;
  });

  const rescan = () => act("rescan").then(() => act("judge_models"));
  root.querySelector("button").onclick = rescan;
  document.addEventListener("click", ({ target }) => target.closest("#model-tab-button") && rescan());
  rescan();
}

/** Such as by an alternative or a cure. The form then follows, so that it does not offer to undo it. */
function onLoadFromElsewhere(follow) {
  let known = JSON.stringify(serving(current("engine"))?.request);
  watch("engine", (engine) => {
    const request = serving(engine)?.request;
    if (request && JSON.stringify(request) !== known) {
      known = JSON.stringify(request);
      if (!current("form is loading")) follow(request.path);
    }
    if (engine.backends.at(-1)?.state !== "loading") publish("form is loading", false);
  });
}
