// What is loaded or loading, as opposed to what the form below it asks for.

import { button, details, el, note, problem, progress, redraw, showStage } from "./dom.js";
import { dormant, serving } from "./engine.js";
import { act, publish, watch } from "./live.js";
import { alternativeList } from "./plan-parts.js";

const STATES = {
  loading: "Loading",
  ready: "Loaded now",
  resting: "Resting: the next message loads it",
  crashed: "Crashed",
  failed: "Failed to load",
};
const REMOTE_STATES = { ready: "In use, on a remote server", crashed: "Not answering: the next message tries again" };
const OVERRIDE = "To load it all the same, choose it below and tick “Load anyway”.";

export function mount(root) {
  const node = root.querySelector("#loaded");
  let before;
  watch("engine", (engine) => {
    const backends = engine.backends.filter((backend) => backend.state in STATES);
    const steady = backends.map((backend) => ({ ...backend, stage: null }));
    redraw(node, [steady, engine.remembered], () =>
      backends.length ? backends.map((each) => card(each, engine)) : empty(dormant(engine)),
    );
    backends.forEach((backend, index) => showStage(node.children[index], backend.stage));

    showGuests(root.querySelector("#guests"), engine.guests);

    // On a small screen the Load button is far below its result.
    const newest = backends.at(-1)?.state ?? "none";
    if (before && newest !== before && ["loading", "failed"].includes(newest)) {
      node.lastChild.scrollIntoView({ block: "nearest" });
    }
    before = newest;
  });
}

function card(backend, engine) {
  const { name, state, stage, error, figures, notices, refusal, leaving } = backend;
  const [label, action] = state === "loading" ? ["Cancel", "cancel_load"] : [leaving ? "Stop using it" : "Unload", "unload"];
  const stop = backend === serving(engine) && button(label, () => act(action));
  return el(
    "section.card",
    { "data-state": state },
    head(refusal ? "Not loaded: too big" : ((leaving && REMOTE_STATES[state]) || STATES[state]), name, stop),
    state === "loading" && progress(stage),
    state === "resting" ? note(error) : problem(refusal?.summary ?? error),
    refusal && alternativeList(refusal.alternatives, "load_instead"),
    refusal && el("p.hint", {}, OVERRIDE),
    state === "failed" && !serving(engine) && wayBack(engine.remembered),
    state === "ready" && el("dl", {}, figures.map(figure)),
    notices.map(note),
  );
}

function showGuests(section, guests) {
  const list = section.querySelector("ul");
  section.hidden = !guests.length;
  redraw(list, guests.map((guest) => ({ ...guest, stage: null })), () => guests.map(guestRow));
  guests.forEach((guest, index) => showStage(list.children[index], guest.stage));
}

function guestRow({ name, state, stage, figures }) {
  const loading = state === "loading";
  const stop = button(loading ? "Cancel" : "Unload", () => act("unload_guest", { name }));
  stop.ariaLabel = `${loading ? "Cancel loading" : "Unload"} ${name}`;
  const about = loading ? progress(stage) : details(figures);
  return el("li", { "data-state": state }, el("span.dot"), el("div", {}, el("strong", {}, name), about), stop);
}

function wayBack(name) {
  const load = () => {
    publish("form is loading", false);
    act("load_model", { name });
  };
  return name && button(`Go back to ${name.startsWith("/") ? name.split("/").at(-1) : name}`, load, ".way-back");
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
