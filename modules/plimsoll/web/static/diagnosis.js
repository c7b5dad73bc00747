// The banner that says why the model is slow, offers the cure, and reports what the cure did.

import { button, el, iconButton, progress, redraw, showStage } from "./dom.js";
import { act, current, watch } from "./live.js";

export function showDiagnosis(node) {
  for (const topic of ["connected", "diagnosis"]) {
    watch(topic, () => {
      const found = current("connected") ? current("diagnosis") : null;
      redraw(node, found && { ...found, stage: Boolean(found.stage) }, () => found && banner(found));
      showStage(node, found?.stage);
    });
  }
}

function banner({ level, sentence, cure, stage, outcome, failed }) {
  if (!(sentence || stage || outcome)) return null;
  const tone = failed || (sentence && level === "danger") ? "danger" : sentence ? "warning" : "ok";
  return el(
    "div.finding",
    { "data-level": tone },
    el(
      "div.finding-text",
      {},
      outcome && el("p", {}, outcome),
      sentence && el("p", {}, sentence),
      stage && progress(stage),
      cure && button(cure, () => act("apply_cure"), ".small"),
    ),
    iconButton("close", stage ? "Stop measuring" : "Dismiss", () => act("dismiss_diagnosis"), "dismiss"),
  );
}
