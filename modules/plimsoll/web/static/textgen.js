// Importing from text-generation-webui, and the list of what came over.

import { el, fill, onEnter, problem, progress } from "./dom.js";
import { call } from "./live.js";

export function mount(root) {
  const [field, start, outcome] = ["input", "button", ".outcome"].map((each) => root.querySelector(each));

  async function run() {
    if (start.disabled) return;
    start.disabled = true;
    fill(outcome, progress({ label: "Importing" }));
    try {
      fill(outcome, (await call("import_textgen", { path: field.value })).map(section));
    } catch (error) {
      fill(outcome, problem(error.message));
    }
    start.disabled = false;
  }

  onEnter(field, run);
  start.onclick = run;
}

function section({ title, lines }) {
  const row = ([subject, text]) => el("li", {}, subject && el("span", {}, subject), text && el("span.hint", {}, text));
  return el("section", {}, el("h3", {}, title), el("ul", {}, lines.map(row)));
}
