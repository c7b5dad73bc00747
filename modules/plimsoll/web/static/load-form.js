// Joins Gradio's controls in forms/load.py to the plan: their values go out, and the plan's choices come back.

import { button, el, redraw } from "./dom.js";
import { current, publish } from "./live.js";

const UNCHANGED = { __type__: "update" };
const askers = [];

/** `layout` says how many of `values` each option has. A second one is its Automatic box. */
export function report(layout, model, ...values) {
  const entered = {};
  for (const [name, count] of Object.entries(layout)) {
    const [value, automatic] = values.splice(0, count);
    entered[name] = automatic || value === "" ? null : (value ?? null);
  }
  const form = { model: model ?? "", entered };
  if (JSON.stringify(form) !== JSON.stringify(current("form"))) publish("form", form);
  return [];
}

/** Reports of changes come some frames late, so a click just after one would act on the values before it. */
export function freshForm(trigger) {
  return new Promise((resolve) => {
    askers.push(resolve);
    trigger("submit");
  });
}

export function answer(...values) {
  report(...values);
  askers.shift()?.(current("form"));
  return [];
}

/** The plan for the model in the form, which may be a step behind its sliders. */
export function planOnShow() {
  const plan = current("plan");
  return plan && plan.model === current("form")?.model ? plan : undefined;
}

/** Where each automatic slider goes: to the plan's choice, unless the user has just taken hold of it. */
export function positions(names) {
  return names.map((name) => (isAstray(name) ? planOnShow().chosen[name].value : UNCHANGED));
}

export function anyAstray() {
  return Object.keys(planOnShow()?.chosen ?? {}).some(isAstray);
}

function isAstray(name) {
  const box = document.getElementById(`option-${name}`);
  const [field, chosen] = [box?.querySelector("input[type=number]"), planOnShow()?.chosen?.[name]];
  if (!chosen || !field || !box.querySelector(".automatic :checked")) return false;
  return Number(field.value) !== chosen.value && !box.querySelector(":is([type=number], [type=range]):focus");
}

/** Notes under each control what the plan chose for it, and whether a change waits for a reload. */
export function annotate(root, reload) {
  const { chosen = {}, loadedWith = {} } = planOnShow() ?? {};
  for (const box of root.querySelectorAll(".option")) {
    const name = box.id.replace("option-", "");
    const notes = box.querySelector(".option-notes") ?? box.appendChild(el("div.option-notes"));
    box.toggleAttribute("data-planned", name in chosen);
    // An automatic slider shows the figure itself.
    const choice = !box.querySelector(".automatic") && chosen[name]?.words;
    const loaded = loadedWith[name];
    redraw(notes, [choice, loaded], () => [
      choice && el("p.hint", {}, `The plan chose: ${choice}`),
      loaded && el("p.reload", {}, el("span", {}, `Applies on reload. Now: ${loaded}`), button("Reload", reload, ".small")),
    ]);
  }
}
