// The prompt cache on disk: its size, its limit, and emptying it.

import { el, fill, problem, redraw } from "./dom.js";
import { call, watch } from "./live.js";

const NOT_A_NUMBER = "Type the limit as a number of GiB, or 0 to turn the cache off.";

export function mount(root) {
  const field = root.querySelector("input");
  const result = root.querySelector(".done");
  let shownLimit = null;

  async function report(work) {
    try {
      fill(result, el("p.notice", { role: "status" }, await work()));
    } catch (error) {
      fill(result, problem(error.message));
    }
  }

  async function setLimit() {
    const gib = field.valueAsNumber;
    if (!Number.isFinite(gib)) throw new Error(NOT_A_NUMBER);
    await call("limit_prompt_cache", { gib });
    return gib ? `The limit is now ${gib} GiB.` : "The cache is off, and has been emptied.";
  }

  field.onchange = () => report(setLimit);
  root.querySelector("button").onclick = () => report(async () => `Cleared, which freed ${await call("clear_prompt_cache")}.`);
  watch("promptCache", ({ used, limit, problem: trouble }) => {
    root.querySelector(".brief").textContent = limit ? `${used ?? "Nothing"} of ${limit} GiB used` : "Off";
    if (limit !== shownLimit) field.value = shownLimit = limit; // so that a change in size spares what is being typed
    redraw(root.querySelector(".standing"), trouble, () => problem(trouble));
  });
}
