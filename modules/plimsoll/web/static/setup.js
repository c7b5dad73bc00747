// The Set-up panel: who speaks in the open chat, and what else goes into its prompt.

import { contextMeter } from "./context-meter.js";
import { button, el, fill, problem, progress, redraw } from "./dom.js";
import { counted, field, textBox } from "./fields.js";
import { icon } from "./icons.js";
import { call, current, publish, watch } from "./live.js";
import { ensureChat } from "./open-chat.js";
import { bindPanelToggles, closeOnEscape, showPanel } from "./panels.js";
import { savedText } from "./setup-text.js";
import { inSlot } from "./slots.js";
import { openLibrary } from "./speaker-library.js";
import { portrait } from "./speaker-parts.js";
import { editTemplate } from "./template-editor.js";

const MODES = {
  instruct: ["Instruct", "Turns in the model's own template. Best for most models."],
  "chat-instruct": ["Chat-instruct", "A transcript by name, which the model is asked to add a line to."],
  chat: ["Chat", "A bare transcript by name, with no template. For base models."],
};

export function mount(root) {
  const feedback = root.querySelector(".feedback");
  const attempt = (promise) => promise.then(() => fill(feedback), (error) => fill(feedback, problem(error.message)));
  const inChat = (action) => attempt(call(action, { chat: current("openChat") }));
  const change = async (changes) => call("change_setup", { chat: await ensureChat(), changes });
  const text = (name, rows, placeholder) => savedText(name, textBox("", rows, { placeholder }), attempt);

  const [character, persona, template, folding, reuse] = [el("div"), el("div"), el("div"), el("div.field-list"), el("div")];
  const modes = modeSwitch((mode) => attempt(change({ mode })));
  const story = text("story", 4, "Nothing yet");
  fill(
    root.querySelector(".setup-body"),
    el("div.setup-rows", {}, character, persona),
    field("System prompt", text("system_prompt", 4, "How the model should answer")),
    field("Author's note", text("authors_note", 2, "Such as: keep it light"), "Goes after your newest message."),
    el("div.field-list.tight", {}, field("Story so far", story, "Stands in for messages that have left the context."), folding),
    modes.node,
    el("div.setup-rows", {}, template),
    reuse,
  );

  function speakerRow(kind, label, speaker) {
    const open = () => openLibrary(kind, speaker?.id, (id) => change({ [kind]: id }));
    return [row(label, speaker?.name ?? "None", open, speaker ? portrait(speaker) : el("span.avatar", {}, icon("person"))), problem(speaker?.problem)];
  }

  function drawFolding() {
    if (!current("setup")) return;
    const { stage, error, undoable } = current("setup").folding;
    const waiting = current("context")?.unfolded ?? 0;
    const action = (label, name) => button(label, () => inChat(name), ".small");
    const keyed = (node) => (node.setAttribute("data-key", "fold"), node); // each takes the focus from the last
    story.readOnly = Boolean(stage);
    redraw(folding, [stage, error, undoable, waiting], () => {
      if (stage) return [progress(stage), el("div", {}, keyed(action("Stop folding", "stop_folding")))];
      const buttons = [waiting > 0 && action(`Fold in ${counted(waiting, "message")}`, "fold_story"), undoable && action("Undo the fold", "undo_folding")].filter(Boolean);
      return [problem(error), buttons.length > 0 && el("div.button-row", {}, keyed(buttons[0]), buttons[1])];
    });
  }

  watch("setup", (setup) => {
    redraw(character, setup.character, () => speakerRow("character", "Character", setup.character));
    redraw(persona, setup.persona, () => speakerRow("persona", "Your persona", setup.persona));
    redraw(template, setup.template, () => setup.template && row("Chat template", setup.template.name, () => attempt(editTemplate())));
    redraw(reuse, setup.isDefault, () => [
      !setup.isDefault && button("Use for new chats", () => inChat("use_setup_for_new_chats"), ".small"),
      el("p.hint", setup.isDefault ? { tabindex: -1, "data-key": "Use for new chats" } : {}, `New chats ${setup.isDefault ? "start" : "would start"} with this persona, system prompt, note and mode.`),
    ]);
    modes.show(setup.values.mode);
    drawFolding();
    const speaker = (one) => one && { name: one.name, picture: one.picture };
    const speakers = { assistant: speaker(setup.character), user: speaker(setup.persona) };
    if (JSON.stringify(speakers) !== JSON.stringify(current("speakers"))) publish("speakers", speakers);
  });
  watch("context", drawFolding);

  function showStory() {
    showPanel("setup", true);
    story.focus();
  }

  const toggle = el("span", {}, el("button.button.quiet", { type: "button", "data-panel": "setup" }, icon("person"), el("span", {}, "Set-up")));
  bindPanelToggles(toggle);
  inSlot("panels", toggle.firstChild);
  inSlot("meter", contextMeter(showStory));
  document.addEventListener("click", (event) => event.target.closest?.('[data-open="context"]') && showStory());
  root.querySelector(".card-head button").onclick = () => showPanel("setup", false);
  closeOnEscape("setup");
}

function row(label, value, onclick, picture) {
  const text = el("span.choice-text", {}, el("span.hint", {}, label), el("span.choice-name", { dir: "auto" }, value));
  return el("button.setup-row", { type: "button", "data-key": label, "aria-haspopup": "dialog", onclick }, picture, text, el("span.choice-verb", {}, "Change"));
}

function modeSwitch(choose) {
  const hint = el("p.hint", { id: "mode-hint" });
  const inputs = Object.keys(MODES).map((mode) => el("input", { type: "radio", name: "chat-mode", value: mode, onchange: () => choose(mode) }));
  const options = el("div.mode-switch", {}, inputs.map((input) => el("label", {}, input, MODES[input.value][0])));
  return {
    node: el("fieldset.labelled", { "aria-describedby": hint.id }, el("legend.field-name", {}, "Mode"), options, hint),
    show(mode) {
      inputs.find((input) => input.value === mode).checked = true;
      fill(hint, MODES[mode][1]);
    },
  };
}
