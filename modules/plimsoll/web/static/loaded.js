// What is loaded or loading, as opposed to what the form below it asks for.

import { button, el, note, problem, progress, redraw, showStage } from "./dom.js";
import { dormant, serving } from "./engine.js";
import { act, watch } from "./live.js";

const STATES = { loading: "Loading", ready: "Loaded now", crashed: "Crashed", failed: "Failed to load" };

export function mount(root) {
  const node = root.querySelector("#loaded");
  let wasLoading = true;
  watch("engine", (engine) => {
    const backends = engine.backends.filter((backend) => backend.state in STATES);
    const steady = backends.map((backend) => ({ ...backend, stage: null }));
    redraw(node, [steady, engine.remembered], () =>
      backends.length ? backends.map((each) => card(each, each === serving(engine))) : empty(dormant(engine)),
    );
    backends.forEach((backend, index) => showStage(node.children[index], backend.stage));

    // On a small screen the Load button is far below its result.
    const loading = serving(engine)?.state === "loading";
    if (loading && !wasLoading) node.scrollIntoView({ block: "nearest" });
    wasLoading = loading;
  });
}

function card({ name, state, stage, error, figures, notices }, isServing) {
  const control = isServing && button(state === "loading" ? "Cancel" : "Unload", () => act("unload"));
  return el(
    "section.card",
    { "data-state": state },
    head(STATES[state], name, control),
    state === "loading" && progress(stage),
    problem(error),
    state === "ready" && el("dl", {}, figures.map(figure)),
    notices.map(note),
  );
}

function empty(remembered) {
  const heading = remembered
    ? head("Loads with the next message", remembered, button("Forget", () => act("unload")))
    : head("Nothing is loaded", "Choose a model below and press Load");
  return el("section.card", { "data-state": "idle" }, heading);
}

function head(state, title, control) {
  const label = el("p.eyebrow", {}, el("span.dot"), state);
  return el("div.card-head", {}, el("div", {}, label, el("h2", {}, title)), control);
}

function figure([label, value]) {
  return el("div", {}, el("dt", {}, label), el("dd", {}, value));
}
