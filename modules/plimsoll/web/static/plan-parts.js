// The pieces of a plan, for the load form, the list and a refused load.

import { el } from "./dom.js";
import { act, publish } from "./live.js";

const VERDICTS = { fits: "Fits", tight: "Tight", too_big: "Too big" };
const PARTS = { others: "Other", weights: "Weights", cache: "Cache", compute: "Compute", free: "Free" };

export function verdictTag(verdict) {
  return verdict && el("span.verdict", { "data-verdict": verdict }, VERDICTS[verdict]);
}

export function poolBar({ name, verdict, parts, line, end, needs, budget, over }) {
  const figures = over ? `Needs ${needs}: ${over} over` : `Needs ${needs}`;
  const segment = (part) =>
    parts[part].size !== "0 B" && el("span.segment", { "data-part": part, style: `width: ${parts[part].share}%` });
  const legend = ([part, label]) =>
    el("div", { "data-part": part }, el("dt", {}, label, part === "others" && el("span", {}, " programs")), el("dd", {}, parts[part].size));
  return el(
    "div.pool",
    { "data-verdict": verdict, style: `--load-line: ${line}%; --end: ${end}%` },
    el("p.pool-head", {}, el("span", {}, name), el("strong", {}, figures)),
    el(
      "div.pool-bar",
      { role: "img", "aria-label": `${name}. ${figures}. The load line is at ${budget}.` },
      el("span.segments", {}, Object.keys(PARTS).map(segment), over && el("span.overflow")),
      el("span.load-line", { "data-side": line < 35 ? "after" : "before" }, el("span", {}, `Load line: ${budget}`)),
    ),
    el("dl.legend", {}, Object.entries(PARTS).map(legend)),
  );
}

/** `action` takes the label of the one to load. */
export function alternativeList(alternatives, action) {
  function row({ label, drawback, needs }, index) {
    const onclick = (event) => {
      if (event.detail > 1) return; // after a refusal it may appear under a double click on Load
      publish("form is loading", false);
      act(action, { label });
    };
    const cost = el("span.details", {}, `Cost: ${drawback}`);
    const text = el("span.choice-text", {}, el("span.choice-name", {}, label), cost);
    const attributes = { type: "button", "data-key": `alternative ${index}`, onclick };
    const verb = el("span.alternative-verb", {}, "Load", el("span.details", {}, needs));
    return el("button.alternative", attributes, text, verb);
  }
  return alternatives.length > 0 && el("div.alternatives", {}, alternatives.map(row));
}
