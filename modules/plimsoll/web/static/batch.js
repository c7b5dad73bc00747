// The Batch panel. The run belongs to the server; only the chosen file belongs to this page.

import { el, fill, problem, progress, redraw, showStage } from "./dom.js";
import { keep, recall } from "./keep.js";
import { act, address, call, current, watch } from "./live.js";
import { bindPanelToggles } from "./panels.js";

const FORMATS = { txt: "Text", jsonl: "JSONL", csv: "CSV" };
const NO_FILE = "Choose a file of prompts first.";

export function mount(root) {
  const [panel, picker, start, stop, download] = ["", "-file", "-run", "-stop", "-download"].map((id) =>
    root.querySelector(`#batch${id}`),
  );
  const [drop, fields, feedback] = [".drop", ".fields", ".feedback"].map((name) => root.querySelector(name));
  let file = null;
  let refusal = null;
  let sending = false;

  function choose(chosen) {
    if (!chosen) return;
    const { command, largestBytes } = current("batch").form;
    const fits = chosen.size <= largestBytes;
    file = fits ? chosen : null;
    refusal = fits ? null : `${chosen.name} is over ${megabytes(largestBytes)}. Split it, or run it with “${command}”.`;
    picker.value = ""; // or the same file, edited and chosen again, would raise no event
    draw();
  }

  async function run() {
    if (sending) return;
    [sending, refusal] = [true, null];
    try {
      if (!file) throw new Error(NO_FILE);
      const { format, ...options } = entered(fields);
      await call("run_batch", { name: file.name, content: await inBase64(file), output_format: format, options });
    } catch (error) {
      refusal = error.message;
    }
    sending = false;
    draw();
  }

  function draw() {
    const { form, name, running, stage, results, summary, error, notes } = current("batch");
    if (!fields.firstChild) fill(fields, formatField(form.formats), form.options.map(optionField));
    fill(drop.querySelector(".choice-name"), file?.name ?? "Choose a file of prompts, or drop one here");
    fill(drop.querySelector(".hint"), `Text with a prompt on each line, JSONL or CSV, up to ${megabytes(form.largestBytes)}`);
    fill(root.querySelector(".brief"), brief(current("batch")));

    const hadFocus = [start, stop].includes(document.activeElement);
    root.querySelector(".batch-form").hidden = start.hidden = running;
    stop.hidden = !running;
    if (hadFocus) (running ? stop : start).focus();
    download.hidden = !results;
    if (results) download.href = address(results);
    redraw(download.lastChild, running, () => (running ? "Rows so far" : "Download"));

    redraw(feedback, [name, running, summary, error, notes, refusal], () => [
      problem(refusal),
      name && el("p.choice-name", {}, name),
      running && progress(stage),
      summary && el("p", { role: "status" }, summary),
      problem(error),
      notes.length > 0 &&
        el("ul.notice.pending", { tabindex: 0, "aria-label": "Notices" }, notes.map((text) => el("li", {}, text))),
    ]);
    showStage(feedback, stage);
  }

  panel.open = recall("batch-open", "sessionStorage") !== null;
  panel.ontoggle = () => {
    keep("batch-open", panel.open ? "yes" : null, "sessionStorage");
    if (panel.open) panel.scrollIntoView({ block: "nearest" });
  };
  picker.onchange = () => choose(picker.files[0]);
  // All of the panel takes a drop: a near miss would make the browser leave the page for the file.
  panel.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    drop.classList.add("over");
  };
  panel.ondragleave = () => drop.classList.remove("over");
  panel.ondrop = (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    drop.classList.remove("over");
    panel.open = true;
    choose(event.dataTransfer.files[0]);
  };
  start.onclick = run;
  stop.onclick = () => act("stop_batch");
  bindPanelToggles(root);
  watch("batch", draw);
}

/** What the panel says while it is folded. */
function brief({ name, running, stage, summary, error }) {
  if (!name) return "Run a file of prompts";
  return `${name}: ${running ? (stage?.label ?? "Starting") : (error ?? summary)}`;
}

function formatField(formats) {
  const menu = el("select", { name: "format" }, formats.map((value) => el("option", { value }, FORMATS[value] ?? value)));
  return field("Output", "JSONL and CSV also keep each row’s own fields and its error.", menu);
}

function optionField({ name, label, help, default: usual, numeric }) {
  const placeholder = usual ?? "Automatic";
  return field(label, help, el("input", { type: "text", name, placeholder, inputmode: numeric && "numeric" }), usual);
}

function field(label, help, control, usual) {
  const [id, key] = [`batch-${control.name}`, `batch.${control.name}`];
  control.id = id;
  control.setAttribute("aria-describedby", `${id}-help`);
  control.value = recall(key) ?? usual ?? control.value;
  control.oninput = () => keep(key, control.value);
  return el("div.field", {}, el("label", { for: id }, label), control, el("p.hint", { id: `${id}-help` }, help));
}

/** An empty field is left out, so its default applies. */
function entered(fields) {
  const filled = [...fields.querySelectorAll("[name]")].filter((control) => control.value.trim());
  return Object.fromEntries(filled.map((control) => [control.name, control.value]));
}

function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(";base64,")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} has changed or moved since it was chosen. Choose it again.`));
    reader.readAsDataURL(file);
  });
}

function megabytes(bytes) {
  return `${bytes / 1e6} MB`;
}
