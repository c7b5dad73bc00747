// Choosing a second model, which answers beside the loaded one.

import { leavingFor } from "./chat-leaving.js";
import { secondModel } from "./chat-models.js";
import { openDialog } from "./dialog.js";
import { el, fill, iconButton, note, problem, redraw } from "./dom.js";
import { serving } from "./engine.js";
import { icon } from "./icons.js";
import { call, current, publish, watch } from "./live.js";
import { ensureChat } from "./open-chat.js";

const ABOUT = "Each message then goes to both models, and you pick the answer that the chat goes on from. Models that do not fit in memory together answer in turn.";
const NO_OTHER = "There is no other model. Download one, or connect to a server, on the Model tab.";

const loadedName = () => serving(current("engine"))?.name ?? current("engine")?.remembered;

export function bindCompare(control, row) {
  control.onclick = offerModels;
  const draw = () => {
    const [first, second] = [loadedName(), secondModel()];
    const known = (current("answering") ?? []).filter((each) => each && [first, second].includes(each.name));
    row.hidden = !second;
    control.classList.toggle("on", Boolean(second));
    redraw(row, [first, second, known], () => second && [pair(first, second), ...warnings(known, second)]);
  };
  for (const topic of ["setup", "engine", "answering"]) watch(topic, draw);
}

function pair(first, second) {
  const change = { type: "button", title: "Choose another second model", "data-key": "second", onclick: offerModels };
  const names = el("span", {}, el("bdi", {}, first ?? "The loaded model"), " and ", el("button", change, second), " both answer");
  return el("div.pair", {}, icon("columns"), names, iconButton("close", "Stop comparing", () => choose(null)));
}

function warnings(models, second) {
  const hosts = [...new Set(models.map(({ host }) => host).filter(Boolean))];
  const isGone = models.some(({ name, isListed }) => name === second && !isListed);
  return [
    ...hosts.map((host) => leavingFor(host)),
    isGone && problem(`There is no model “${second}” any more. Choose another.`),
  ];
}

async function choose(name) {
  try {
    await call("change_setup", { chat: await ensureChat(), changes: { second_model: name } });
  } catch (error) {
    publish("refusal", error.message);
  }
  document.getElementById("message").focus();
}

async function offerModels() {
  const body = el("div.model-choices", {}, el("p.hint", {}, "Looking for models…"));
  const dialog = openDialog("Compare with a second model", el("p.hint", {}, ABOUT), body);
  dialog.classList.add("narrow");
  const entry = ({ name }) => {
    const onclick = () => (dialog.close(), choose(name));
    const words = el("span.choice-text", {}, el("span.choice-name", {}, name));
    return el("button.choice", { type: "button", onclick }, words, name === secondModel() && el("span.badge", {}, "Chosen"));
  };
  const group = (models, host) => [
    el("h3", {}, host ? "On a server" : "On this computer"),
    host && leavingFor(host),
    ...models.filter((each) => each.host === host).map(entry),
  ];
  try {
    const others = (await call("model_choices")).filter(({ name }) => name !== loadedName());
    const hosts = [...new Set(others.map(({ host }) => host))];
    fill(body, others.length ? hosts.map((host) => group(others, host)) : note(NO_OTHER));
  } catch (error) {
    fill(body, problem(error.message));
  }
}
