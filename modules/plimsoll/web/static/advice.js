// The plan in words: its verdict, its warnings, and the ways to make the model fit.

import { el, redraw } from "./dom.js";
import { watch } from "./live.js";
import { planOnShow } from "./load-form.js";
import { alternativeList } from "./plan-parts.js";

export function mount(root) {
  const node = root.querySelector("#advice");
  const [words, ways] = [el("div"), el("div")];
  node.append(words, ways);

  function draw() {
    const { verdict, summary, warnings = [], alternatives = [] } = planOnShow() ?? {};
    node.hidden = !verdict;
    redraw(words, [verdict, summary, warnings], () => [
      el("p.summary", { "data-verdict": verdict }, summary),
      warnings.map((text) => el("p.notice.warning", {}, text)),
    ]);
    redraw(ways, alternatives, () => alternativeList(alternatives, "load_alternative"));
  }

  draw();
  for (const topic of ["form", "plan"]) watch(topic, draw);
}
