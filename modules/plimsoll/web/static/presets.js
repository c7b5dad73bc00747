// Choosing, saving, renaming and deleting presets, at the top of the Parameters panel.

import { button, el, fill, note, problem, redraw } from "./dom.js";
import { call, current, watch } from "./live.js";
import { askName, confirmDeletion } from "./questions.js";

export function mount(root) {
  const [menu, badge, description, actions, feedback] = [
    "select", ".badge", ".hint", ".preset-actions", ".feedback",
  ].map((selector) => root.querySelector(selector));
  let question = null; // shown in place of the buttons
  let refusal = null;

  async function run(action, values) {
    try {
      await call(action, values);
      settle();
    } catch (error) {
      refusal = error.message;
      menu.value = current("parameters").chosen;
      draw();
    }
  }

  function ask(node) {
    question = node;
    refusal = null;
    draw();
    node.start();
  }

  function settle() {
    if (actions.contains(document.activeElement)) menu.focus();
    question = refusal = null;
    draw();
  }

  function buttons({ chosen: name, own, edited }) {
    const saveAs = (entered) => run("save_preset", { name: entered, replace: false });
    const rename = (entered) => run("rename_preset", { name, new_name: entered });
    const remove = () => run("delete_preset", { name });
    return [
      own && edited && button("Save", () => run("save_preset", { name, replace: true }), ".small.primary"),
      button("Save as", () => ask(askName("Name of the new preset", "", "Save", saveAs, settle)), ".small"),
      edited && button("Reset", () => run("choose_preset", { name }), ".small"),
      own && button("Rename", () => ask(askName("New name", name, "Rename", rename, settle)), ".small.quiet"),
      own && button("Delete", () => ask(confirmDeletion(name, remove, settle)), ".small.quiet"),
    ];
  }

  function draw() {
    const state = current("parameters");
    const { chosen, shipped, saved, notices, skipped } = state;
    const choices = (names) => names.map((name) => el("option", { value: name }, name));
    redraw(menu, [shipped, saved], () => [
      choices(shipped),
      saved.length > 0 && el("optgroup", { label: "Yours" }, choices(saved)),
    ]);
    menu.disabled = false;
    menu.value = chosen;
    badge.hidden = !state.edited;
    fill(description, state.description);
    redraw(actions, question?.key ?? [chosen, state.own, state.edited], () => question ?? buttons(state));
    redraw(feedback, [refusal, notices, skipped], () => [
      problem(refusal),
      notices.map(note),
      skipped.map((why) => note(`Skipped: ${why}`)),
    ]);
  }

  menu.onchange = () => run("choose_preset", { name: menu.value });
  watch("parameters", draw);
}
