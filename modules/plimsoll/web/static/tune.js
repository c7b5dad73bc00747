// Tuning the loaded model, and its perplexity on a text. Both belong to the server, and outlast a reload.

import { button, details, el, fill, problem, progress, redraw, showStage } from "./dom.js";
import { serving } from "./engine.js";
import { keep, recall } from "./keep.js";
import { act, call, current, watch } from "./live.js";

export function mount(root) {
  const [card, trials, drawer, text] = ["#tune", "#trials", "#perplexity", "#perplexity-text"].map((id) =>
    root.querySelector(id),
  );
  const refusals = {};

  async function ask(kind, action, values) {
    refusals.tuning = refusals.perplexity = null;
    await call(action, values).catch((error) => (refusals[kind] = error.message));
    draw();
  }

  function controls(kind, prefix, start) {
    const [go, stop] = ["start", "stop"].map((name) => root.querySelector(`#${prefix}-${name}`));
    go.onclick = start;
    stop.onclick = () => act("stop_tuning");
    return (running) => {
      const hadFocus = [go, stop].includes(document.activeElement);
      go.hidden = running === kind;
      stop.hidden = !go.hidden;
      if (hadFocus) (go.hidden ? stop : go).focus({ preventScroll: true });
    };
  }

  const switches = [
    controls("tuning", "tune", () => ((trials.open = true), ask("tuning", "tune"))),
    controls("perplexity", "perplexity", () => ask("perplexity", "measure_perplexity", { text: text.value })),
  ];

  function draw() {
    const [view, backend] = [current("tuning"), serving(current("engine"))];
    card.hidden = !view || !((backend && !backend.leaving) || view.running);
    if (card.hidden) return;
    for (const show of switches) show(view.running);
    // What was found for one model says nothing of the next.
    const applies = view.running === "tuning" || view.outcome === "stopped" || view.model === backend?.name;
    drawTuning(applies ? view : { plots: [] });
    drawPerplexity(view);
  }

  function drawTuning({ running, stage, model, workload, plots, outcome, summary, canUndo }) {
    const [feedback, tuning] = [card.querySelector(":scope > .feedback"), running === "tuning"];
    const undo = canUndo && button("Undo", () => ask("tuning", "undo_tuning"), ".small");
    redraw(feedback, [tuning, outcome, summary, canUndo, refusals.tuning], () => [
      problem(refusals.tuning),
      tuning && progress(stage),
      outcome === "failed" && problem(summary),
      outcome !== "failed" && summary && el("div.notice.tuned", {}, el("p", { role: "status" }, summary), undo),
    ]);
    showStage(feedback, stage);
    trials.hidden = !plots.length;
    fill(trials.querySelector(".brief"), model);
    fill(trials.querySelector(".workload"), workload);
    redraw(trials.querySelector(".plots"), [plots, tuning], () => plots.map((each) => plot(each, tuning)));
  }

  function drawPerplexity({ running, stage, scores, scoringProblem }) {
    const [feedback, measuring] = [drawer.querySelector(".feedback"), running === "perplexity"];
    const fault = refusals.perplexity ?? scoringProblem;
    redraw(feedback, [measuring, fault], () => [problem(fault), measuring && progress(stage)]);
    showStage(feedback, stage);
    redraw(drawer.querySelector(".scores"), scores, () => scores.map(score));
  }

  text.value = recall("perplexity-text", "sessionStorage") ?? "";
  text.oninput = () => keep("perplexity-text", text.value, "sessionStorage");
  drawer.open = Boolean(text.value);
  watch("tuning", draw);
  watch("engine", draw);
}

/** A table, so that it reads aloud as well as it looks. */
function plot({ title, rows }, tuning) {
  const heads = [title, "Reading", "Writing"].map((name) => el("th", { scope: "col" }, name));
  const body = el("tbody", {}, rows.map((each) => row(each, tuning)));
  return el("table.plot", { "aria-label": title }, el("thead", {}, el("tr", {}, heads)), body);
}

function row({ label, best, present, bars, problem: reason }, tuning) {
  const mark = best ? "best" : present && "before";
  const head = el("th", { scope: "row" }, label, mark && el("span.mark", {}, mark));
  const absent = el("td.hint", { colspan: 2 }, reason || (tuning ? "Not yet timed" : "Not tried"));
  return el("tr", { "data-best": best }, head, bars.length ? bars.map(bar) : absent);
}

function bar({ figure, share }) {
  const length = el("span.length");
  length.style.setProperty("--share", share);
  return el("td", {}, el("span.rate", {}, length, figure));
}

function score({ name, details: facts, figure }) {
  const about = el("span.choice-text", {}, el("span.choice-name", {}, name), details(facts));
  return el("li", {}, about, el("strong", {}, figure));
}
