import { button, copy, details, el, fill, isComposing, note, onEscape, problem, progress, redraw, showStage } from "./dom.js";
import { serving } from "./engine.js";
import { Follower } from "./follow.js";
import { keep, recall } from "./keep.js";
import { act, current, watch } from "./live.js";
import { mountDocuments } from "./notebook-documents.js";
import { Editor, withGenerated } from "./notebook-editor.js";
import { OpenDocument } from "./notebook-sync.js";
import { mountOdds, mountTokenView } from "./notebook-tokens.js";
import { bindPanelToggles } from "./panels.js";

const figure = (number) => number.toLocaleString("en");

export function mount(root) {
  const find = (name) => root.querySelector(`#notebook-${name}`);
  const [start, insert, stop, undo, redo, retry] = ["continue", "insert", "stop", "undo", "redo", "retry"].map(find);
  const feedback = root.querySelector(".feedback");
  const editor = new Editor(find("sheet"), (writing) => open.typed(writing));
  const { box } = editor;
  const open = new OpenDocument(() => queueMicrotask(draw));
  const drawDocuments = mountDocuments(find("documents"), open, box);
  const drawTokens = following(find("tokens"), mountTokenView(find("tokens")));
  const updateOdds = mountOdds(find("odds"), open, editor);
  let shown = {};
  let mode = "write";

  function showText() {
    const { state } = open;
    if (open.unsaved) return editor.show(open.unsaved, 0);
    if (!open.settled || state === shown) return;
    const { writing, at, running, seen } = state;
    const whole = running ? withGenerated(writing, at, state.text) : writing;
    const [another, changed] = [state.id !== shown.id, whole.text !== box.value];
    const base = running ? writing : !another && shown.running && shown.writing;
    const cursor = base ? at + whole.text.length - base.text.length : undefined;
    editor.show(whole, seen?.start ?? 0, cursor);
    if (another && changed) editor.place(cursor ?? whole.text.length);
    find("legend").hidden = whole.generated.length === 0;
    shown = state;
  }

  function draw() {
    showText();
    drawDocuments();
    const { busy, unsaved, refusal, notice } = open;
    const { running = false, canUndo, canRedo, canRetry } = open.state ?? {};
    box.disabled = false;
    box.readOnly = busy;
    start.disabled = !open.state && !unsaved;
    [start.hidden, stop.hidden] = [running, !running];
    for (const [control, able] of [[undo, canUndo || unsaved], [redo, canRedo && !unsaved], [retry, canRetry && !unsaved]]) {
      if (!able && document.activeElement === control) focusSheet();
      control.disabled = !able;
    }
    fill(find("saved"), unsaved ? "Not saved yet" : box.value && !running && "Saved");
    const { activity, figures = [], notes = [], error, seen } = open.settled ? open.state : {};
    redraw(feedback, [Boolean(activity), figures, notes, error, refusal, notice, seen], () => [
      activity && progress(activity),
      note(notice),
      seen?.start > 0 && describeSeen(seen),
      notes.map(note),
      problem(refusal ?? error),
      figures.length > 0 && details(figures),
    ]);
    showStage(feedback, activity);
    followCursor();
  }

  function describeSeen({ start: from, tokens, allTokens }) {
    const opening = [...box.value.slice(from, from + 80).trim().replace(/\s+/g, " ")].slice(0, 36).join("");
    const words = `The text is longer than the context. `
      + `The model saw the last ${figure(tokens)} of ${figure(allTokens)} tokens, from “${opening}…”. `
      + "What it missed is hatched.";
    const show = () => (setMode("write"), editor.reveal(from));
    return el("div.notice.seen", {}, el("span", {}, words), button("Show", show, ".small"));
  }

  function followCursor() {
    insert.hidden = Boolean(open.state?.running) || editor.cursor >= box.value.length;
    updateOdds();
  }

  function drawCount(tokens) {
    const { count, context, estimated } = tokens;
    fill(find("count"), context && `${estimated ? "About " : ""}${figure(count)} of ${figure(context)} tokens`);
    find("count").classList.toggle("over", count >= context);
    if (mode === "tokens") drawTokens(tokens);
  }

  function setMode(wanted) {
    mode = wanted;
    for (const each of root.querySelectorAll(".modes button")) each.setAttribute("aria-pressed", each.dataset.mode === mode);
    for (const sheet of root.querySelectorAll(".sheet")) sheet.hidden = sheet.dataset.shows !== mode;
    keep("notebook.mode", mode, "sessionStorage");
    if (current("connected")) act("view_notebook", { mode });
  }

  function focusSheet() {
    (mode === "write" ? box : find(mode)).focus({ preventScroll: true });
  }

  /** For a view that the reader has at its end: it stays there as the model writes. */
  function following(sheet, drawSheet) {
    const follower = new Follower(sheet);
    return (news) => {
      follower.look();
      drawSheet(news);
      if (open.state?.running) follower.keepUp();
    };
  }

  function drawPreview({ keep: kept, blocks }) {
    const preview = find("preview");
    while (preview.children.length > kept) preview.lastChild.remove();
    preview.insertAdjacentHTML("beforeend", blocks.join("")); // markdown.py has escaped it
  }

  function showOdds(wanted) {
    find("odds").hidden = !wanted;
    find("odds-toggle").setAttribute("aria-expanded", wanted);
    keep("notebook.odds", wanted ? "shown" : null, "sessionStorage");
    updateOdds(true);
  }

  function change(action, values) {
    if (!open.busy) return open.change(action, values);
  }

  function writeAt(at) {
    if (open.busy) return;
    focusSheet();
    editor.place(at);
    change("continue_notebook", { at });
  }

  start.onclick = () => writeAt(box.value.length);
  insert.onclick = () => writeAt(editor.cursor);
  retry.onclick = () => change("retry_notebook");
  undo.onclick = () => change("undo_notebook");
  redo.onclick = () => change("redo_notebook");
  stop.onclick = () => {
    act("stop_notebook");
    focusSheet();
  };
  onEscape(root, () => stop.hidden || stop.click());
  find("sheet").parentNode.onkeydown = (event) => {
    const command = event.ctrlKey || event.metaKey;
    const key = isComposing(event) ? null : event.key.toLowerCase();
    if (key === "enter" && command) writeAt(event.shiftKey ? editor.cursor : box.value.length);
    else if (key === "enter" && event.altKey) retry.click();
    // The browser's own history knows nothing of what the model wrote.
    else if (key === "z" && command && !event.altKey) (event.shiftKey ? redo : undo).click();
    else if (key === "y" && event.ctrlKey && !event.altKey) redo.click();
    else return;
    event.preventDefault();
  };
  box.onblur = () => open.unsaved && open.save();
  for (const node of [document, box]) node.addEventListener("selectionchange", followCursor);
  for (const each of root.querySelectorAll(".modes button")) each.onclick = () => setMode(each.dataset.mode);
  find("odds-toggle").onclick = () => showOdds(find("odds").hidden);
  find("preview").onclick = ({ target }) => {
    if (target.dataset.action === "copy-code") copy(target.closest(".code").querySelector("code").textContent, target);
  };
  bindPanelToggles(root);

  showOdds(Boolean(recall("notebook.odds", "sessionStorage")));
  watch("connected", (connected) => connected && setMode(recall("notebook.mode", "sessionStorage") ?? mode));
  watch("notebookTokens", drawCount);
  watch("notebookPreview", following(find("preview"), drawPreview));
  let model;
  watch("engine", (engine) => {
    const backend = serving(engine);
    if (backend?.state === "ready" && model !== (model = backend.name)) updateOdds(true);
  });
}
