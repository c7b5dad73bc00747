// A repository's quants. A download that belongs to one of them is shown in its row.

import { button, details, el, redraw, showStage } from "./dom.js";
import { act, current, publish, watch } from "./live.js";
import { dismissal, taskState } from "./tasks.js";

const TIGHT = "A tight fit loads, but may be slow until other programs are closed.";

export function offerList(offers) {
  const rows = offers.map((offer) => ({ offer, node: el("li.quant", { "data-verdict": offer.verdict ?? "none" }) }));
  publish("offers", rows);
  const problems = new Set(offers.map((offer) => offer.problem).filter(Boolean));
  const budgets = [...new Set(offers.map((offer) => offer.budget).filter(Boolean))].join(" or ");
  const tight = offers.some((offer) => offer.verdict === "tight");
  const hints = [budgets && `A model may take ${budgets} of memory here.`, tight && TIGHT, ...problems].filter(Boolean);
  return [el("ul.quants", {}, rows.map((row) => row.node)), ...hints.map((hint) => el("p.hint", {}, hint))];
}

export function withdrawOffers() {
  publish("offers", []);
}

function update() {
  for (const row of current("offers") ?? []) {
    const { offer, node } = row;
    const task = current("tasks")?.find((each) => each.title === offer.spec);
    // An earlier download says nothing about now: the files may have been deleted since.
    if (row.task?.state === "running" && task?.state === "done") offer.downloaded = true;
    if (row.asked && task?.state === "done" && task.id !== row.asked.after) offer.downloaded = true;
    row.task = task;
    redraw(node, [task?.id, task?.state, offer.downloaded], () => draw(row));
    showStage(node, task?.stage);
  }
}

function draw(row) {
  const { offer, task } = row;
  const title = el(
    "span.choice-name",
    {},
    offer.label,
    el("span.size", {}, offer.size),
    offer.recommended && el("span.tag.best", {}, "Recommended"),
  );
  const verdict = details([[el("span.dot"), el("b", {}, offer.words)], ...offer.need]);
  const stale = task?.state === "done" && !offer.downloaded;
  return [
    el("div.card-head", {}, el("span.choice-text", {}, title, verdict), control(row)),
    task && !stale && taskState(task),
  ].flat();
}

function control(row) {
  const { offer, task } = row;
  if (task?.state !== "running" && offer.downloaded) return el("span.downloaded", {}, "Downloaded");
  const download = () => {
    row.asked = { after: task?.id };
    act("download", { spec: offer.spec });
  };
  const style = offer.recommended ? ".small.primary" : ".small";
  const verb = task?.state === "failed" ? "Try again" : "Download";
  const node = task?.state === "running" ? dismissal(task) : button(verb, download, style);
  node.dataset.key = "control"; // Download and Cancel hand the focus to each other
  node.setAttribute("aria-label", `${node.textContent} ${offer.label}`);
  return node;
}

watch("offers", update);
watch("tasks", update);
watch("deleted", (name) => {
  for (const row of current("offers") ?? []) {
    if (row.offer.spec !== name) continue;
    row.offer.downloaded = false;
    row.asked = null;
  }
  update();
});
