// The list on the Extensions tab.

import { details, el, fill, iconButton, note, problem, redraw } from "./dom.js";
import { checkbox, field, textBox } from "./fields.js";
import { act, call, watch } from "./live.js";

export function mount(root) {
  const list = root.querySelector("ul");
  const rows = new Map();
  root.querySelector("button").onclick = () => act("rescan_extensions");
  watch("extensions", ({ folder, misplaced, list: all }) => {
    redraw(root.querySelector(".misplaced"), misplaced, () => misplaced.map(note));
    root.querySelector("code").textContent = folder;
    const focused = document.activeElement;
    const wanted = all.map((extension, place) => {
      if (!rows.has(extension.name)) rows.set(extension.name, newRow(extension.name));
      return update(rows.get(extension.name), extension, place > 0, all[place + 1]?.chosen);
    });
    if (wanted.length !== list.children.length || wanted.some((row, place) => row !== list.children[place])) {
      const [row, key] = [focused.closest("li"), focused.dataset.key];
      fill(list, wanted);
      (focused.isConnected ? focused : row?.querySelector(`[data-key="${CSS.escape(key)}"]`))?.focus();
    }
  });
}

function newRow(name) {
  const box = checkbox(el("span.choice-name", {}, name), false);
  box.input.onchange = async () => {
    box.input.disabled = true;
    await act("switch_extension", { name, on: box.input.checked });
    box.input.disabled = false;
    box.input.checked = row.isOn;
    box.input.focus();
  };
  const parts = { box, tools: el("div.tools"), about: el("div.about"), settings: el("div.field-list") };
  const row = el("li", { "data-name": name }, Object.values(parts));
  return Object.assign(row, { parts });
}

function update(row, extension, hasEarlier, hasLater) {
  const { name, on = false, chosen, settings = [] } = extension;
  const { box, tools, about } = row.parts;
  row.isOn = box.input.checked = on;
  redraw(tools, [on, chosen, hasEarlier, hasLater], () => [
    on && hasEarlier && iconButton("up", `Run ${name} earlier`, () => act("move_extension", { name, places: -1 })),
    on && hasLater && iconButton("down", `Run ${name} later`, () => act("move_extension", { name, places: 1 })),
    chosen && !on && iconButton("close", `Leave ${name} off`, () => act("switch_extension", { name, on: false })),
  ]);
  const { description, facts, needs, notices = [], problem: trouble } = extension;
  redraw(about, [description, facts, needs, notices, trouble], () => [
    description && el("p.hint", {}, description),
    details(facts),
    problem(trouble),
    !trouble?.includes(needs) && note(needs),
    notices.map(note),
  ]);
  if (!row.parts.settings.contains(document.activeElement)) {
    redraw(row.parts.settings, settings, () => settings.map((setting) => control(name, setting)));
  }
  return row;
}

function control(name, { name: setting, label, help, value, default: usual, choices, multiline }) {
  const outcome = el("div");
  async function save(changed) {
    try {
      await call("change_extension_setting", { name, setting, value: changed });
      fill(outcome);
    } catch (error) {
      fill(outcome, problem(error.message));
    }
  }
  if (typeof usual === "boolean") {
    const box = checkbox(label || setting, value);
    box.input.onchange = () => save(box.input.checked);
    return [el("div.labelled", {}, box, help && el("p.hint", {}, help)), outcome];
  }
  const isNumber = typeof usual === "number";
  const entry = choices.length
    ? el("select.entry", {}, choices.map((choice) => el("option", { value: choice, selected: choice === value }, choice)))
    : textBox(value, multiline ? 4 : 0, isNumber ? { type: "number", step: "any" } : {});
  entry.onchange = () => save(isNumber && Number.isFinite(entry.valueAsNumber) ? entry.valueAsNumber : entry.value);
  return [field(label || setting, entry, help), outcome];
}
