// Work in the background. This part lists the downloads that no quant's row is showing.

import { button, el, iconButton, problem, progress, redraw, showStage } from "./dom.js";
import { act, current, watch } from "./live.js";
import { tokenButton } from "./token.js";

export function mount(root) {
  const hasRow = (task) => current("offers")?.some((row) => row.offer.spec === task.title);
  const update = () => showTasks(root.querySelector("#tasks"), (task) => task.kind === "download" && !hasRow(task));
  watch("tasks", update);
  watch("offers", update);
}

export function showTasks(node, belongs) {
  const tasks = (current("tasks") ?? []).filter(belongs);
  redraw(node, tasks.map(({ id, state }) => [id, state]), () => tasks.map(row));
  tasks.forEach((task, index) => showStage(node.children[index], task.stage));
}

export function dismissal({ id, title, state }) {
  const dismiss = () => act("dismiss_task", { task: id });
  return state === "running" ? button("Cancel", dismiss, ".small") : iconButton("close", `Dismiss ${title}`, dismiss);
}

export function taskState({ state, stage, message, needsToken }) {
  if (state === "running") return [progress(stage)];
  if (state === "failed") return [problem(message), needsToken && tokenButton()];
  return [el("p.hint", { role: "status" }, message)];
}

function row(task) {
  const head = el("div.card-head", {}, el("span.choice-name", {}, task.title), dismissal(task));
  return el("div.task", { "data-state": task.state }, head, taskState(task));
}
