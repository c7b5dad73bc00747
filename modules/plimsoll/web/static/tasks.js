import { button, el, iconButton, problem, progress, redraw, showStage } from "./dom.js";
import { act, watch } from "./live.js";

export function mount(root) {
  const node = root.querySelector("#tasks");
  watch("tasks", (tasks) => {
    redraw(node, tasks.map(({ id, state }) => [id, state]), () => tasks.map(row));
    tasks.forEach((task, index) => showStage(node.children[index], task.stage));
  });
}

function row({ id, title, state, stage, message }) {
  const dismiss = () => act("dismiss_task", { task: id });
  const running = state === "running";
  const control = running ? button("Cancel", dismiss, ".small") : iconButton("close", `Dismiss ${title}`, dismiss);
  return el(
    "div.task",
    { "data-state": state },
    el("div.card-head", {}, el("span.choice-name", {}, title), control),
    running ? progress(stage) : state === "failed" ? problem(message) : el("p.hint", { role: "status" }, message),
  );
}
