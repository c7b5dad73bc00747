// The head of the load form, which stays in view: the verdict, the Load button and a bar for each pool.

import { mendSliders } from "./sliders.js";
import { el, problem, redraw } from "./dom.js";
import { act, call, current, publish, watch } from "./live.js";
import { annotate, anyAstray, freshForm, planOnShow } from "./load-form.js";
import { poolBar, verdictTag } from "./plan-parts.js";

const NOTHING_CHOSEN = "Choose a model from the list, or download one.";

export function mount(root, props, trigger) {
  const card = root.closest("#model-options");
  const [title, load, pools, line] = ["h2", "#load", "#pools", ".verdict-line"].map((each) => root.querySelector(each));
  let failure;

  async function startLoad() {
    publish("form is loading", true);
    try {
      await call("load_as_entered", await freshForm(trigger));
    } catch (error) {
      publish("form is loading", false);
      failure = error.message;
      draw();
    }
  }

  function showOnControls() {
    annotate(card, startLoad);
    if (anyAstray()) trigger("input");
  }

  function draw() {
    const [form, chosen, plan] = [current("form"), current("chosen"), planOnShow()];
    // Until then the controls hold another model's options.
    load.disabled = !form || form.model !== (chosen?.key ?? "");
    if (load.disabled) return;
    title.textContent = title.title = chosen?.name ?? "Load";
    load.textContent = plan?.isLoaded ? "Reload" : "Load";
    card.dataset.verdict = plan?.verdict ?? "";
    const ways = plan?.alternatives?.length ?? 0;
    redraw(line, [plan?.verdict, plan?.placement, ways], () => verdictLine(plan, ways));
    const trouble = failure ?? plan?.problem;
    redraw(pools, [trouble, plan?.pools, form.model], () => {
      if (trouble) return problem(trouble);
      return plan?.pools?.map(poolBar) ?? el("p.hint", {}, chosen ? "Working out the memory…" : NOTHING_CHOSEN);
    });
    showOnControls();
  }

  load.onclick = startLoad;
  watch("form", () => (failure = undefined));
  for (const topic of ["form", "chosen", "plan"]) watch(topic, draw);
  // Gradio makes a control anew when it is shown again, and a folded one only when it is unfolded.
  new MutationObserver(() => annotate(card, startLoad)).observe(card, { childList: true, subtree: true });
  mendSliders(card);
  card.addEventListener("focusout", () => setTimeout(showOnControls));
  card.addEventListener("click", () => setTimeout(showOnControls));
  keepPlanning(root);
}

function verdictLine(plan, ways) {
  if (!plan?.verdict) return "To load";
  const onclick = () => document.getElementById("advice").scrollIntoView({ block: "center" });
  const link = el("button", { type: "button", onclick }, `${ways} way${ways === 1 ? "" : "s"} to make it fit`);
  return [verdictTag(plan.verdict), ways ? link : plan.placement && el("span", {}, plan.placement)];
}

/** Tells the server what the form holds while it is on show. One call at a time, so a drag piles none up. */
function keepPlanning(root) {
  let [told, telling] = [null, false];

  async function tell() {
    const form = (!document.hidden && root.getClientRects().length && current("form")) || null;
    if (telling || form === told || !current("connected")) return;
    [told, telling] = [form, true];
    await (form ? act("plan", form) : act("pause_plan"));
    telling = false;
    tell();
  }

  watch("connected", () => {
    told = null;
    tell();
  });
  watch("form", tell);
  new ResizeObserver(tell).observe(root);
  document.addEventListener("visibilitychange", tell);
}
