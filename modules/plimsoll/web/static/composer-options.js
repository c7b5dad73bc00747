// The composer's lesser controls: the start of the reply, and the thinking switch.

import { draftOf, keepDraft } from "./drafts.js";
import { serving } from "./engine.js";
import { call, current, publish, watch } from "./live.js";
import { bindMenu } from "./menu.js";
import { ensureChat } from "./open-chat.js";

const THINKING = [
  { value: true, label: "On", word: "Thinking on" },
  { value: false, label: "Off", word: "Thinking off" },
  { value: null, label: "As the model prefers", word: "Thinking" },
];

/** Returns what shows the field. It applies to each reply of its chat until it is removed. */
export function bindBegin(row, box) {
  const field = row.querySelector("input");
  const save = () => keepDraft(current("openChat"), field.value, "begin");
  field.oninput = save;
  row.querySelector("button").onclick = () => {
    field.value = "";
    row.hidden = true;
    save();
    box.focus();
  };
  watch("openChat", (chat) => {
    field.value = draftOf(chat, "begin");
    row.hidden = !field.value;
  });
  return () => {
    row.hidden = false;
    field.focus();
  };
}

export function bindThinking(control) {
  const chosen = () => current("conversation")?.thinking ?? null;
  const choose = async (thinking) => call("set_thinking", { chat: await ensureChat(), thinking });
  const item = ({ value, label }) => ({
    label,
    checked: value === chosen(),
    run: () => choose(value).catch((error) => publish("refusal", error.message)),
  });
  const draw = () => {
    control.hidden = !serving(current("engine"))?.canThink;
    control.classList.toggle("on", chosen() === true);
    control.lastChild.textContent = THINKING.find(({ value }) => value === chosen()).word;
  };
  bindMenu(control, () => THINKING.map(item));
  for (const topic of ["engine", "conversation"]) watch(topic, draw);
}
