import { details, fill, isComposing, note, onEscape, problem, progress, redraw, showStage } from "./dom.js";
import { Follower } from "./follow.js";
import { keep, recall } from "./keep.js";
import { act, call, current, watch } from "./live.js";
import { bindPanelToggles } from "./panels.js";

const AUTOSAVE_MS = 400;

export function mount(root) {
  const box = root.querySelector("textarea");
  const feedback = root.querySelector(".feedback");
  const [start, stop, saved] = ["continue", "stop", "saved"].map((id) => root.querySelector(`#notebook-${id}`));
  const follower = new Follower(box);
  let unsaved = recall("notebook", "sessionStorage"); // typed text that the server does not have yet
  let ownRevision = 0; // what the feed says of earlier revisions is an echo of our own typing
  let refusal = null;
  let timer;

  function setUnsaved(text) {
    unsaved = text;
    keep("notebook", text, "sessionStorage");
  }

  async function submit(action) {
    clearTimeout(timer);
    const text = box.value;
    try {
      ownRevision = await call(action, { text });
      if (unsaved === text) setUnsaved(null);
      refusal = null;
    } catch (error) {
      if (action !== "save_notebook" && unsaved !== null) await submit("save_notebook");
      refusal = error.message;
    }
    draw();
  }

  function begin() {
    if (box.readOnly) return;
    box.readOnly = true;
    box.focus();
    follower.resume();
    submit("continue_notebook");
  }

  function showText(text) {
    // A textarea holds "\r\n" as "\n".
    const [wanted, shown] = [text.replace(/\r\n?/g, "\n"), box.value];
    if (wanted === shown) return;
    follower.look();
    if (wanted.startsWith(shown)) {
      const caretAtEnd = box.selectionStart === shown.length;
      box.setRangeText(wanted.slice(shown.length), shown.length, shown.length, caretAtEnd ? "end" : "preserve");
    } else box.value = wanted;
    follower.keepUp();
  }

  function draw() {
    const state = current("notebook");
    if (!state) return;
    const { running, activity, figures, notes, error } = state;
    if (unsaved === null && state.revision >= ownRevision) showText(state.text);
    box.disabled = start.disabled = false;
    box.readOnly = start.hidden = running;
    stop.hidden = !running;
    fill(saved, unsaved === null ? box.value && !running && "Saved" : "Not saved yet");
    redraw(feedback, [Boolean(activity), figures, notes, error, refusal], () => [
      activity && progress(activity),
      notes.map(note),
      problem(refusal ?? error),
      figures.length > 0 && details(figures),
    ]);
    showStage(feedback, activity);
  }

  box.value = unsaved ?? "";
  box.oninput = () => {
    setUnsaved(box.value);
    clearTimeout(timer);
    timer = setTimeout(() => submit("save_notebook"), AUTOSAVE_MS);
    draw();
  };
  box.onblur = () => unsaved !== null && !box.readOnly && submit("save_notebook");
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || isComposing(event)) return;
    event.preventDefault();
    begin();
  };
  start.onclick = begin;
  stop.onclick = () => {
    act("stop_notebook");
    box.focus();
  };
  onEscape(box, () => stop.hidden || act("stop_notebook"));
  bindPanelToggles(root);
  // The notes under a continuation take room from the box, and would cover its last lines.
  new ResizeObserver(() => follower.keepUp()).observe(box);

  watch("notebook", draw);
  watch("connected", (connected) => {
    ownRevision = 0;
    if (connected && unsaved !== null) submit("save_notebook");
  });
}
