// The dialog in which the loaded model's chat template is picked or edited, beside a sample of what it writes.

import { openDialog } from "./dialog.js";
import { button, el, fill, problem } from "./dom.js";
import { field, guardChanges, textBox } from "./fields.js";
import { call } from "./live.js";

const PAUSE_MS = 400;

export async function editTemplate() {
  const { model, own, inUse, sources, problems, folder } = await call("list_templates");
  // A text box turns CRLF into LF.
  const choices = [[own ? "The model's own" : "Plain (the model has none)", own ?? ""], ...Object.entries(sources)].map(([name, text]) => [name, text.replace(/\r\n?/g, "\n")]);
  const edited = el("option", { disabled: true }, "Edited");
  const picker = el("select.entry", {}, choices.map(([name]) => el("option", {}, name)), edited);
  const source = textBox(inUse, 9, { spellcheck: "false", dir: "ltr" });
  const sample = el("pre.prompt-text", { tabindex: 0, role: "region", "aria-label": "Sample" });
  const feedback = el("div.feedback");
  const opened = source.value;
  let timer;

  async function trySource() {
    const tried = source.value;
    const outcome = tried || own ? await call("try_template", { source: tried }).catch((error) => error) : "";
    if (source.value !== tried) return;
    fill(feedback, problem(outcome.message));
    sample.textContent = outcome.message ? "" : outcome;
  }

  function follow() {
    const found = choices.findIndex(([, text]) => text === source.value);
    picker.selectedIndex = found < 0 ? choices.length : found;
    edited.hidden = found >= 0;
  }

  function save() {
    call("choose_template", { model, source: source.value === choices[0][1] ? null : source.value }).then(
      () => dialog.close(),
      (error) => fill(feedback, problem(error.message)),
    );
  }

  picker.onchange = () => {
    source.value = choices[picker.selectedIndex][1];
    trySource();
  };
  source.oninput = () => {
    follow();
    clearTimeout(timer);
    timer = setTimeout(trySource, PAUSE_MS);
  };
  source.classList.add("source");
  const dialog = openDialog(
    "Chat template",
    el(
      "div.field-list",
      {},
      el("p.hint", {}, `For ${model}, in every chat and in the API.`),
      field("Template", picker, `To add to this list, put .jinja or .yaml files in ${folder}`),
      problems.map(problem),
      field("Jinja source", source),
      el("div.labelled", {}, el("span.field-name", {}, "What it makes of a short chat"), sample),
    ),
    el("div.dialog-foot", {}, feedback, button("Cancel", () => dialog.close()), button("Use this template", save, ".primary")),
  );
  dialog.classList.add("template-editor");
  const warn = () => fill(feedback, problem("Your edit is not saved. Use this template, or press Cancel to discard it."));
  guardChanges(dialog, () => source.value !== opened && edited.selected, warn);
  follow();
  trySource();
}
