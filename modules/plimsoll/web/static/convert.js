// Makes a copy of a model on this computer in another format or quant.

import { el, fill, problem, redraw } from "./dom.js";
import { call, current, watch } from "./live.js";
import { showTasks } from "./tasks.js";

const USUAL = "The copy goes in the models folder, and the original stays. Fewer bits take less memory and lose more quality.";
const TWICE = "This model is quantised already. Quantising it again loses more than downloading the smaller quant.";

export function mount(root) {
  const drawer = root.querySelector("details");
  const source = root.querySelector("#convert-source");
  const target = root.querySelector("#convert-target");
  const start = root.querySelector(".choices button");
  const outcome = root.querySelector(".outcome");
  let known = { name: null, targets: [] };

  const keyOf = ({ format, quant }) => `${format} ${quant}`;
  const chosen = () => known.name === source.value && known.targets.find((each) => keyOf(each) === target.value);

  function advise() {
    start.disabled = !chosen();
    root.querySelector(".advice").textContent = chosen()?.requantises ? TWICE : USUAL;
  }

  async function listTargets() {
    const name = source.value;
    advise();
    if (!name) return;
    const targets = await call("conversions", { name }).catch((error) => {
      fill(outcome, problem(error.message));
      return [];
    });
    if (name !== source.value) return;
    const before = chosen() && target.value;
    known = { name, targets };
    const option = (each) => el("option", { value: keyOf(each), disabled: each.exists }, each.label);
    redraw(target, targets, () => targets.map(option));
    const wishes = [(each) => keyOf(each) === before, (each) => each.usual, () => true];
    const best = wishes.map((wish) => targets.find((each) => !each.exists && wish(each))).find(Boolean);
    target.value = best ? keyOf(best) : "";
    advise();
  }

  function convert() {
    const { format, quant } = chosen();
    fill(outcome);
    call("convert", { name: source.value, to: format, quant }).catch((error) => fill(outcome, problem(error.message)));
  }

  function listSources() {
    if (!drawer.open || !current("sources")) return;
    const { convertible } = current("sources");
    const before = source.value;
    redraw(source, convertible, () => convertible.map((name) => el("option", { value: name }, name)));
    if (convertible.includes(before)) source.value = before;
    root.querySelector(".none").hidden = convertible.length > 0;
    root.querySelector(".choices").hidden = convertible.length === 0;
    listTargets();
  }

  watch("sources", listSources);
  watch("loaders", listSources); // MLX is offered once its loader is usable
  watch("tasks", () => showTasks(root.querySelector("#conversions"), (task) => task.kind === "conversion"));
  drawer.ontoggle = listSources;
  source.onchange = () => {
    fill(outcome);
    listTargets();
  };
  target.onchange = advise;
  start.onclick = convert;
}
